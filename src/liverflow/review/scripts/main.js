import { Page } from "liverflow/review/scripts/page.js";

new Page().start();
