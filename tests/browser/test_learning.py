import re

from playwright.sync_api import expect

from oxynb import Bank
from tests.browser.test_workbench import wait_for_keys
from tests.support.tickets import TEAMS, team_of, texts

POOL = f"%load_ext oxynb\npool = {[f'{text} <img src=x>' for text in texts(240)]!r}"
SELECT = "%oxy select pool 30 --for router --labels cards loans travel"


def test_30_chosen_samples_are_labelled_with_proposals_a_curve_and_a_flag(notebook):
    use = "%oxy classifier router --pool pool\n%oxy run router flight hotel"
    nb = notebook([POOL, SELECT, use])
    nb.run(0)
    nb.run(1)
    widget, keys, bank = nb.widget(1), nb.page.keyboard, Bank(nb.folder / ".oxybank")
    form, proposal = widget.group("Annotate by keyboard"), widget.group("Proposed label")
    request, flags = widget.root.locator(".oxy-request"), widget.group("Labels that look wrong")

    def at(done):
        expect(widget.root.get_by_role("status").first).to_have_text(f"{done} of 30 done")
        wait_for_keys(widget)
        form.focus()
        return team_of(request.inner_text())

    for done in range(29):
        team = at(done)
        if done < 20:
            keys.press(str(TEAMS.index(team) + 1))
            continue
        expect(proposal).to_contain_text(f"{team}Proposed")
        if done == 22:
            nb.save()
            nb.page.reload()
            nb.wait_for_kernel()
            assert at(22) == team
        if done == 24:  # taken back, which leaves no trace of the proposal either
            keys.press("a")
            at(25)
            keys.press("u")
            assert at(24) == team and len(bank.annotations()) == 24
            expect(proposal).to_contain_text(f"{team}Proposed")
        if done == 26:
            widget.button("Accept").dblclick()
        else:
            keys.press("a")
    team, slip = at(29), request.inner_text()
    keys.press(str((TEAMS.index(team) + 1) % 3 + 1))
    expect(flags).to_contain_text(re.compile(f"{slip}.*looks like {team}"))
    widget.button("Open").click()
    expect(request).to_have_text(slip)
    wait_for_keys(widget)
    keys.press(str(TEAMS.index(team) + 1))
    expect(flags).to_contain_text("None so far.")
    expect(widget.group("Learning curve")).to_contain_text(
        re.compile(r"30 labels9\d% on all traffic.*100% on your labels")
    )
    expect(widget.root.locator(".oxy-curve path")).to_have_count(12)
    approved = bank.samples.list("approved")
    assert [each.label for each in approved] == [team_of(each.input) for each in approved]
    assert (len(approved), sum(each.model_labelled for each in approved)) == (30, 9)

    widget.button("Most useful first").click()
    expect(widget.group("Learning curve")).to_have_count(0)
    nb.run(2)
    expect(nb.widget(2).node("router.guess")).to_contain_text(re.compile(r"travel.*\d\d%"))
