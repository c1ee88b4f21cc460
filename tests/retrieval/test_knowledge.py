import http.server
import json
import threading
import zipfile

import pytest
from matplotlib.figure import Figure

from oxynb import MAS, Agent, Bank, Embedder, FunctionLLM, OxyError, OxyWarning, ToolCall

HANDBOOK = """# Handbook

## Refunds
A purchase is refunded within 14 days.

```
# not a heading
```

## Shipping
Parcels are shipped on weekdays.
"""
PAGE = "<html><script>var refunds</script><h2>Opening hours</h2><p>The café opens at nine.</p>"


@pytest.fixture
def docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "docs").mkdir()
    (folder / "handbook.md").write_bytes(HANDBOOK.replace("\n", "\r\n").encode("utf-16"))
    (folder / "hours.html").write_bytes(PAGE.encode("cp1252"))
    (folder / "中文.txt").write_text("退款政策：购买后十四天内可以申请退款。")
    figure = Figure()
    figure.text(0.1, 0.5, "Dogs are welcome in the office.")
    figure.savefig(folder / "pets.pdf")
    return folder


def test_files_of_each_kind_are_found_with_their_sources(bank, docs):
    handbook = bank.knowledge("handbook")
    assert handbook.add("docs") == 5
    bank.knowledge("other").add_text("Refunds, refunds, refunds.")
    for query, citation in [
        ("How do I get a refund?", "docs/handbook.md, Handbook > Refunds"),
        ("when do you ship", "docs/handbook.md, Handbook > Shipping"),
        ("cafe", "docs/hours.html, Opening hours"),
        ("怎么申请退款？", "docs/中文.txt"),
        ("Can I bring my dog?", "docs/pets.pdf, page 1"),
    ]:
        assert [passage.citation for passage in handbook.search(query)] == [citation]
    assert handbook.search("zebra") == handbook.search("' \" * (") == []


def test_adding_a_file_again_replaces_it(bank, docs):
    handbook = bank.knowledge("handbook")
    handbook.add(docs / "handbook.md")
    (docs / "handbook.md").write_text("Refunds take 30 days.")
    handbook.add("./docs/../docs/handbook.md")
    assert [passage.text for passage in handbook.search("refund")] == ["Refunds take 30 days."]
    (docs / "scan.pdf").write_bytes(b"%PDF-1.4 junk")
    with pytest.raises(OxyError, match=r"Cannot add .*scan\.pdf"):
        handbook.add(docs / "hours.html", docs / "scan.pdf")
    assert handbook.sources() == {"docs/handbook.md": 1}
    with pytest.warns(OxyWarning, match=r"scan\.pdf"):
        assert handbook.add(docs) == 4
    handbook.remove()
    assert handbook.sources() == {}


@pytest.mark.parametrize("unit", ["A sentence here. ", "word ", "x", "一句话。", "line\n"])
def test_a_long_text_is_cut_into_bounded_passages_with_nothing_lost(unit):
    from oxynb.retrieval.documents import CHUNK, chunks_of

    chunks = chunks_of(text := unit * 3000)
    assert max(map(len, chunks)) <= CHUNK and min(map(len, chunks[:-1])) > CHUNK * 0.9
    assert "".join("".join(chunks).split()) == "".join(text.split())


PLANS = [(1, "Basic plan"), (2, "Storage"), (0, "5 GB"), (1, "Premium plan"), (0, "For firms.")]
PLANS += [(2, "Storage"), (0, "It comes with 2 TB for each person")]


def test_a_passage_is_found_and_cited_by_all_the_headings_above_it(bank, docs):
    (docs / "a.md").write_text("\n".join(f"{'#' * n} {text}" for n, text in PLANS))
    underlined = (f"{text}\n{['', '===', '---'][n]}" for n, text in PLANS)
    (docs / "b.md").write_text("---\ntitle: Plans\n---\n" + "\n".join(underlined))
    line = '<p><pPr><pStyle w:val="Heading{}"/></pPr><r><t>{}</t></r></p>'
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    body = f"<body>{''.join(line.format(*each) for each in PLANS)}</body>"
    with zipfile.ZipFile(docs / "c.docx", "w") as file:
        xml = f'<document xmlns="{space}" xmlns:w="{space}">{body}</document>'
        file.writestr("word/document.xml", xml)
    for name in ("a.md", "b.md", "c.docx"):
        bank.knowledge(name).add(docs / name)
        best = bank.knowledge(name).search("How much storage has the Premium plan?")[0]
        assert best.citation == f"docs/{name}, Premium plan > Storage" and "2 TB" in best.text


def test_a_skipped_file_is_named_and_an_emptied_one_loses_its_passages(bank, docs):
    (handbook := bank.knowledge("handbook")).add(docs)
    (docs / "handbook.md").write_text("")
    (docs / "slides.pptx").write_text("?")
    with pytest.warns(OxyWarning) as warned:
        handbook.add(docs)
    empty, guessed, _ = (str(each.message) for each in warned)
    assert "handbook.md is empty" in empty and "hours.html was read as Windows-1252" in guessed
    assert "slides.pptx" in str(warned[2].message) and not handbook.search("parcels")


WRITINGS = {
    "किताब": "किताबें मुफ़्त हैं",
    "काम": "काम नौ बजे शुरू होता है",
    "कम": "दाम कम है",
    "பணம்": "பணம் திரும்ப கிடைக்கும்",
    "ফেরত": "টাকা ফেরতের নিয়ম",
    "كتاب": "الكِتَابُ مجاني",
    "משלוח": "הַמִּשְׁלוֹחַ חינם",
    "доставка": "Стоимость доставки",
    "επιστροφή": "Πολιτική επιστροφών",
    "ເງິນ": "ການຄືນເງິນພາຍໃນ",
    "ប្រាក់": "ការសងប្រាក់វិញ",
    "ငွေ": "ပြန်အမ်းငွေရနိုင်",
    "คืนเงิน": "นโยบายการคืนเงิน",
    "환불": "환불은 가능합니다",
    "ılık": "ILIK su",
    "14": "خلال ١٤ يوما",
}


def test_words_are_found_in_every_major_script(bank):
    for text in WRITINGS.values():
        bank.knowledge("all").add_text(text)
    found = {word: [p.text for p in bank.knowledge("all").search(word, 1)] for word in WRITINGS}
    assert found == {word: [text] for word, text in WRITINGS.items()}


@pytest.mark.parametrize("answer", ["可以退款[1]。", "可以退款【1】", "да[1]", "نعم [١، ٢]"])
def test_a_citation_is_recognised_in_any_script(tmp_path, answer):
    (notes := Bank(tmp_path).knowledge("notes")).add_text("退款", "faq")
    mas = MAS(FunctionLLM("default", lambda messages, tools: answer), Agent("a", knowledge=notes))
    assert mas.run("a", "退款").output.endswith("Sources: [1] faq")


def test_a_rare_word_counts_for_more_than_a_common_one(bank):
    notes = bank.knowledge("notes")
    for n in range(12):
        notes.add_text(f"card card card number {n}")
    notes.add_text("A stolen wallet, and a good many other words besides.")
    assert notes.search("stolen card", 1)[0].text.startswith("A stolen")


def test_an_agent_retrieves_as_a_node_and_cites(bank, docs):
    def script(messages, tools):
        assert not tools and messages[-1]["content"] == "Refund?"
        return messages[0]["content"].split("within ")[1][:7] + " [1], see list[2] and [9]"

    bank.knowledge("handbook").add(docs)
    agents = [Agent("a", knowledge=bank.knowledge("handbook")), Agent("b", knowledge="handbook")]
    mas = MAS(FunctionLLM("default", script), *agents, bank=bank)
    run = mas.run("a", "Refund?")
    assert run.output.endswith("\n\nSources: [1] docs/handbook.md, Handbook > Refunds")
    assert run.output == mas.run("b", "Refund?").output
    assert [node.name for node in run.nodes] == ["a", "a.handbook", "default"]
    other = [{"source": "memo", "text": "within 99 days"}]
    branch = mas.fork(bank.load(run), "a.handbook", output=other).wait(20)
    assert branch.output.startswith("99 days") and branch.output.endswith("[1] memo")


def test_memories_and_approved_samples_are_recalled_later(open_bank):
    def script(messages, tools):
        if messages[-1]["role"] == "tool":
            return messages[-1]["content"]
        text = messages[-1]["content"]
        return (
            ToolCall("recall", {"topic": text})
            if "?" in text
            else ToolCall("remember", {"fact": text})
        )

    def system(bank):
        tools = bank.knowledge("memory").tools()
        return MAS(FunctionLLM("default", script), tools, Agent("a", uses=["memory"]), bank=bank)

    system(open_bank()).run("a", "The boiler code is 4711.")
    run = system(bank := open_bank()).run("a", "Boiler?")
    assert json.loads(run.output) == ["The boiler code is 4711."]
    bank.annotate(run, correction="It is 4711.")
    assert bank.knowledge("faq").add_samples("a") == 1
    assert (
        bank.knowledge("faq").search("boiler")[0].text == "Question: Boiler?\nAnswer: It is 4711."
    )


def test_the_local_embedder_is_the_default_and_finds_by_meaning(open_bank, docs, monkeypatch):
    open_bank().knowledge("handbook").add(docs)
    assert open_bank().knowledge("handbook").search("Is a puppy allowed at work?") == []
    monkeypatch.delenv("OXYNB_EMBEDDER")
    handbook = open_bank().knowledge("handbook")
    assert handbook.search("Is a puppy allowed at work?")[0].source == "docs/pets.pdf"
    handbook.add_text("Error E4711 means that the tray is empty.", "codes")
    assert handbook.search("E4711")[0].source == "codes"


def test_an_endpoint_embeds_each_passage_once(open_bank, monkeypatch):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            asked.extend((self.path, self.headers["authorization"], text) for text in texts)
            vectors = [[float("at" in text), float("at" not in text)] for text in texts]
            body = json.dumps(
                {"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)]}
            )
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(body.encode())

    monkeypatch.setenv("EMBED_KEY", "placeholder")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        embedder = Embedder(
            "m", base_url=f"http://127.0.0.1:{server.server_port}/v1", api_key_env="EMBED_KEY"
        )
        for text in ("cat", "dog"):
            open_bank(embedder=embedder).knowledge("pets").add_text(text)
        assert [p.text for p in open_bank(embedder=embedder).knowledge("pets").search("rat")] == [
            "cat"
        ]
        server.shutdown()
    assert asked == [
        ("/v1/embeddings", "Bearer placeholder", text) for text in ("cat", "dog", "rat")
    ]
