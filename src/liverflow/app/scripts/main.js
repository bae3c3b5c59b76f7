import { AppPage } from "liverflow/app/scripts/page.js";

new AppPage().start();
