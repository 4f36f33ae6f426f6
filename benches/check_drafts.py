"""Runs `envrepro solve --reproduce-only` on each report of a folder, and says whether the same error came.

    python3 benches/check_drafts.py target/release/envrepro REPORTS [--timeout 300] [--jobs 1] [--only NAME ...]

A report is text, or a `.json` file with the `url`, `title`, `body` and `created_at` of a GitHub issue. envrepro reads
those from a server on loopback, as it would from GitHub.

It runs the reporters' commands, inside envrepro's cells. A report whose draft would clone a repository or download from
an address of its own is counted as not run. Both errors are printed, so that a false "reproduced" can be seen.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

FETCHES = re.compile(r"://|git@|\b(?:curl|wget|git clone|--(?:extra-)?index-url|--find-links|uv python|download\()")


def serve(issues: dict[str, Any]) -> str:
    """Serves each issue under the path of its address, and gives the server's own."""

    class Issues(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(issues[self.path.removeprefix("/repos")] | {"comments": 0}).encode())

        def log_message(self, *_: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Issues)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def reproduce(command: list[str], timeout: int) -> tuple[str, list[str]]:
    """The result, and lines that show how it came about."""
    asked = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL).stderr
    if "add --yes" not in asked:
        return "no draft", asked.splitlines()[:1]
    if FETCHES.search(asked):
        return "not run", []
    with subprocess.Popen([*command, "--yes"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            output, remarks = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
            return "timed out", [line for line in process.communicate()[1].splitlines() if "not reproduced" in line]
    if not output:
        return "not reproduced", remarks.splitlines()[-2:]
    answer = json.loads(output)
    lines = [f"reported: {answer['reported_error']}"]
    lines += [f"{one['varies']} ({' '.join(one['environment'].values())}): {one['seen']}" for one in answer["attempts"]]
    if not answer["reproduced"]:
        return "not reproduced", lines
    return "reproduced" if len(answer["attempts"]) == 1 else "reproduced by a later guess", lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("reports", type=Path)
    parser.add_argument("--timeout", type=int, default=300, help="seconds for each report")
    parser.add_argument("--jobs", type=int, default=1, help="reports to run at once")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the reports to take, without their endings")
    args = parser.parse_args()
    reports = [path for path in sorted(args.reports.iterdir()) if not args.only or path.stem in args.only]
    issues = {path: json.loads(path.read_text()) for path in reports if path.suffix == ".json"}
    os.environ["GITHUB_API_URL"] = serve({urlparse(issue["url"]).path: issue for issue in issues.values()})
    os.environ.pop("GITHUB_TOKEN", None)

    def judge(report: Path) -> str:
        name = urlparse(issues[report]["url"]).path[1:].replace("/issues/", "#") if report in issues else str(report)
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as root:
            options = ["--root", root, "--reproduce-only", "--format", "json"]
            result, lines = reproduce([str(args.binary.resolve()), "solve", name, *options], args.timeout)
        print("\n  ".join([f"{report.name}: {result} in {time.monotonic() - start:.0f} s", *lines]), flush=True)
        return result

    with ThreadPoolExecutor(args.jobs) as pool:
        results = Counter(pool.map(judge, reports))
    print(f"of {results.total()} reports: " + ", ".join(f"{result} {count}" for result, count in results.items()))


if __name__ == "__main__":
    main()
