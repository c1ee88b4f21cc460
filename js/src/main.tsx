import type { JSX } from "preact";
import { useClient } from "./client";
import type { View } from "./model";
import { ChatPage } from "./pages/ChatPage";
import { TopologyPage } from "./pages/TopologyPage";
import { Compare } from "./run/Compare";
import { Debugger } from "./run/Debugger";
import { widgetOf } from "./shell";

function Page({ view }: { view: Exclude<View, { mode: "bank" }> }): JSX.Element {
  const client = useClient();
  switch (view.mode) {
    case "run":
      return (
        <Debugger
          run={view.run}
          why={view.why}
          onOpen={(run) => void client.ask("opened", { run })}
        />
      );
    case "chat":
      return <ChatPage name={view.name} session={view.session} />;
    case "topology":
      return <TopologyPage />;
    case "compare":
      return <Compare left={view.left} right={view.right} />;
  }
}

export default widgetOf(Page);
