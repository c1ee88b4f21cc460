import type { JSX } from "preact";
import { ChatPage } from "./pages/ChatPage";
import { TopologyPage } from "./pages/TopologyPage";
import { Compare } from "./run/Compare";
import { Debugger } from "./run/Debugger";
import { widgetOf } from "./shell";
import type { View } from "./types";

function Page({ view }: { view: Exclude<View, { mode: "bank" }> }): JSX.Element {
  switch (view.mode) {
    case "run":
      return <Debugger run={view.run} />;
    case "chat":
      return <ChatPage name={view.name} />;
    case "topology":
      return <TopologyPage />;
    case "compare":
      return <Compare left={view.left} right={view.right} />;
  }
}

export default widgetOf("widget", Page);
