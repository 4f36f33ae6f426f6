//! `envrepro triage` on a GitHub issue, against a server on loopback.

#[cfg(unix)]
mod action;
mod server;

use serde_json::json;

use crate::support::{Project, Ran};
use server::{Answer, BOT, Server, TOKEN};

const GCC_ERROR: &str = "#error -- unsupported GNU version! gcc versions later than 12 are not supported!";
const MARKER: &str = "<!-- envrepro-reply -->";

fn triage(server: &Server, input: &str, token: &str) -> Ran {
    let project = Project::new();
    let mut command = project.command(&["triage", input, "--format", "json"]);
    let ran = Ran::from(command.env("GITHUB_API_URL", &server.api).env("GITHUB_TOKEN", token).output().unwrap());
    assert!(token.is_empty() || !format!("{ran:?}").contains(token), "the token was printed: {ran:?}");
    ran
}

#[track_caller]
fn finds_the_cause(ran: Ran) {
    assert_eq!(ran.exits(0).json()["findings"][0]["entry"], "nvcc-gcc-too-new");
}

#[test]
fn an_issue_is_named_by_its_address_or_its_number() {
    let server = Server::with_issue(&format!("The build stops:\r\n```\r\n{GCC_ERROR}\r\n```"));
    finds_the_cause(triage(&server, "acme/net#7", ""));
    finds_the_cause(triage(&server, "https://github.com/acme/net/issues/7#issuecomment-1", TOKEN));
    let sent: Vec<_> = server.state().requests.iter().map(|(_, authorization)| authorization.clone()).collect();
    assert_eq!(sent, [None, Some(format!("Bearer {TOKEN}"))]);
}

#[test]
fn every_page_of_comments_is_read_but_not_our_own_reply() {
    let server = Server::with_issue("");
    server.state().body = None;
    server.state().comment(BOT, &format!("{MARKER}\n{GCC_ERROR}"));
    (0..230).for_each(|_| server.state().comment("user", "Same here."));
    assert_eq!(triage(&server, "acme/net#7", TOKEN).exits(0).json()["findings"], json!([]));
    assert_eq!(server.state().requests.len(), 4);
    server.state().comment("user", GCC_ERROR);
    finds_the_cause(triage(&server, "acme/net#7", TOKEN));
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_is_explained() {
    let server = Server::with_issue(GCC_ERROR);
    server.state().queued.push_back(Answer::message(429, "secondary rate limit").with("Retry-After", 0));
    finds_the_cause(triage(&server, "acme/net#7", ""));

    let reset = jiff::Timestamp::now().as_second() + 1800;
    let used_up = Answer::message(403, "").with("X-RateLimit-Remaining", 0).with("X-RateLimit-Reset", reset);
    server.state().queued.extend([used_up, Answer::message(403, "You have exceeded a secondary rate limit")]);
    triage(&server, "acme/net#7", "").exits(3).says("try again in 30 min, or set GITHUB_TOKEN");
    triage(&server, "acme/net#7", TOKEN).exits(3).says("rate limit is used up");
}

#[test]
fn a_moved_issue_is_followed_but_never_to_another_host() {
    let (server, other) = (Server::with_issue(GCC_ERROR), Server::with_issue(GCC_ERROR));
    let moved = |to: &Server| Answer::message(301, "").with("Location", format!("{}/repositories/1/issues/7", to.api));
    server.state().queued.push_back(moved(&server));
    finds_the_cause(triage(&server, "acme/old-name#7", TOKEN));

    let paged_away = Answer::new(200, json!([])).with("Link", format!("<{}/page>; rel=\"next\"", other.api));
    server.state().queued.extend([moved(&other), Answer::new(200, json!({ "comments": 1 })), paged_away]);
    for _ in 0..2 {
        triage(&server, "acme/net#7", TOKEN).exits(3).says("points to another host");
    }
    let elsewhere = other.api.replace("127.0.0.1", "localhost").replace("/api/v3", "/acme/net/issues/7");
    triage(&server, &elsewhere, TOKEN).exits(2).says("localhost is not served by the API");
    assert_eq!(other.state().requests, []);
}

#[test]
fn a_file_wins_over_an_issue_of_its_name() {
    let (server, project) = (Server::with_issue("Nothing known."), Project::new());
    project.write("acme/net#7", GCC_ERROR);
    let mut command = project.command(&["triage", "acme/net#7", "--format", "json"]);
    finds_the_cause(command.env("GITHUB_API_URL", &server.api).output().unwrap().into());
}

#[test]
fn refusals_say_what_to_do() {
    let server = Server::with_issue(GCC_ERROR);
    triage(&server, "acme/net#8", "").exits(2).says("does not show acme/net#8").says("private repository");
    triage(&server, "acme/net#7", "expired-secret").exits(2).says("does not accept GITHUB_TOKEN");
    server.state().queued.extend([
        Answer::message(410, ""),
        Answer::message(502, ""),
        Answer::new(200, json!("<html>")),
    ]);
    triage(&server, "acme/net#7", "").exits(2).says("was deleted");
    triage(&server, "acme/net#7", "").exits(3).says("502");
    triage(&server, "acme/net#7", "").exits(3).says("not GitHub's JSON");
}

#[test]
fn a_draft_takes_the_issues_date_and_repository() {
    let (project, server) = (Project::new(), Server::with_issue("$ pip install -e .\nKeyError: 'CUDA_ARCH'"));
    let mut command = project.command(&["triage", "acme/net#7", "--draft", "."]);
    command.env("GITHUB_API_URL", &server.api).env_remove("GITHUB_TOKEN");
    Ran::from(command.output().unwrap()).exits(0).says("it clones https://github.com/acme/net");
    assert!(project.read("scenarios/net-7/scenario.toml").contains("as_of = \"2021-04-05\""));
}

#[test]
#[cfg(target_os = "linux")]
fn an_issue_goes_to_a_reply_with_a_tested_fix() {
    let (server, project) = (Server::with_issue(crate::solve_report::SHADOWED), Project::new());
    let mut command = project.command(&["solve", "acme/net#7", "--yes", "--engine", "embedded"]);
    let ran = Ran::from(command.env("GITHUB_API_URL", &server.api).env_remove("GITHUB_TOKEN").output().unwrap());
    ran.exits(0).says("Your report was reproduced").says("mv ./random.py ./my_random.py");
}
