// Sphinx's search gives a page the same score however little it says of the word. So this puts
// the manual's sections first, and the lessons and the pages for contributors last.
var Scorer = {
  score([page, , , , score, , kind]) {
    const isAside = /^notebooks\/|architecture|contributing/.test(page);
    return score + (kind === "title" ? 8 : 0) - (isAside ? 10 : 0);
  },
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};

// Excerpts are fetched from the pages, which a browser refuses to do from a folder.
DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = location.protocol !== "file:";
