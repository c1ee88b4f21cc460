import { widgetOf } from "../shell";
import { Proposal } from "./Proposal";
import { Ranking } from "./Ranking";
import { DifferencePage, Report } from "./Report";
import { Versions } from "./Versions";

const PAGES = {
  report: Report,
  difference: DifferencePage,
  ranking: Ranking,
  proposal: Proposal,
  versions: Versions,
};

export default widgetOf(({ view }: { view: { mode: keyof typeof PAGES } }) => {
  const Page = PAGES[view.mode];
  return <Page />;
});
