import * as vscode from "vscode";

/**
 * Sets the webview's HTML. Its content security policy allows only the bundled scripts, styles and fonts, and no
 * images.
 */
export function loadWebviewPage(webview: vscode.Webview, extensionUri: vscode.Uri, location: "side-bar" | "tab"): void {
  const assetDirectory = vscode.Uri.joinPath(extensionUri, "dist", "webview");
  const getAssetUrl = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(assetDirectory, name)).toString();
  const cspSource = webview.cspSource;
  const strings = JSON.stringify(vscode.l10n.bundle ?? {}).replaceAll("<", "\\u003c");
  webview.options = { enableScripts: true, enableForms: true, localResourceRoots: [assetDirectory] };
  webview.html = `<!doctype html>
<html lang="${vscode.env.language}" data-location="${location}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${cspSource}; style-src ${cspSource}; font-src ${cspSource}; form-action 'none'; base-uri 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Pillion</title>
<link rel="stylesheet" href="${getAssetUrl("main.css")}">
<script id="strings" type="application/json">${strings}</script>
<script type="module" src="${getAssetUrl("main.js")}"></script>
</head>
<body></body>
</html>`;
}
