import { sharedScenario } from "./support/scenario.js";

sharedScenario("opencode");
