import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useClient } from "../client";
import { Button, Choice } from "../parts";
import { widgetOf } from "../shell";
import { Annotating } from "./Annotating";
import { Data } from "./Data";
import { FilterBar, type Filters } from "./FilterBar";
import { Overview } from "./Overview";
import { Runs } from "./Runs";
import { Samples } from "./Samples";

const TABS = ["Runs", "Overview", "Annotate", "Review", "Samples", "Data"] as const;
type Tab = (typeof TABS)[number];

function Workbench({ view }: { view: { tab: Tab; filters: Filters } }): JSX.Element {
  const client = useClient();
  const [tab, setTab] = useState(view.tab);
  const [filters, setFilters] = useState(view.filters);
  const [version, setVersion] = useState(0);
  const filterBar = <FilterBar filters={filters} onChange={setFilters} version={version} />;
  const show = (next: Tab, sample: string | null = null): void => {
    void client.ask("choose", { sample }); // Python answers in order, so this comes first
    setTab(next);
  };
  return (
    <>
      <div class="oxy-bar oxy-header oxy-toolbar">
        <b class="oxy-title oxy-brand">OxyBank</b>
        <Choice tabs label="Part of the bank" options={TABS} value={tab} onChange={show} />
        <span class="oxy-gap" />
        <Button label="Refresh" onClick={() => setVersion(version + 1)} />
      </div>
      <div role="tabpanel" aria-label={tab} key={tab}>
        {tab === "Runs" && <Runs filters={filters} filterBar={filterBar} version={version} />}
        {tab === "Overview" && filterBar}
        {tab === "Overview" && <Overview filters={filters} version={version} />}
        {(tab === "Annotate" || tab === "Review") && (
          <Annotating
            reviewing={tab === "Review"}
            version={version}
            onExport={() => show("Data")}
            onReview={() => show("Review")}
          />
        )}
        {tab === "Samples" && (
          <Samples
            version={version}
            onOpen={(id, status) => show(status === "pending" ? "Annotate" : "Review", id)}
          />
        )}
        {tab === "Data" && <Data version={version} />}
      </div>
    </>
  );
}

export default widgetOf(Workbench);
