// tools/lint installs it there.
import typescript from "../build-tools/typescript/node_modules/typescript-eslint/dist/index.js";

export default [...typescript.configs.recommended, { rules: { eqeqeq: "error", "max-len": ["error", 120] } }];
