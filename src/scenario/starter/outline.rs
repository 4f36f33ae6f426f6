//! A scenario that is being put together, and its text.

use std::collections::{BTreeMap, BTreeSet};

use toml::Value;

const HEADER: &str = r#"title = "The project builds"

[source]
path = "../.."
exclude = ["/scenarios", "/snapshots"]

[environment]
os = "debian:12"
"#;
const COMMENT_WIDTH: usize = 110;

#[derive(Default)]
pub struct Outline {
    pub kind: &'static str,
    /// Shown by `init`, and kept at the top of the file.
    pub notes: Vec<String>,
    /// Scripts that the steps call, by path under the root.
    pub files: Vec<(&'static str, &'static str)>,
    pub env: BTreeMap<String, String>,
    /// Debian's packages.
    pub system: BTreeSet<String>,
    pub has_system_libraries: bool,
    environment: String,
    matrix: String,
    tables: String,
}

fn comment(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < COMMENT_WIDTH) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("# {word}")),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

fn array(items: &[impl AsRef<str>]) -> Value {
    Value::Array(items.iter().map(|item| item.as_ref().into()).collect())
}

impl Outline {
    pub fn of(kind: &'static str) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.environment += &format!("{key} = {}\n", Value::from(value));
    }

    pub fn list(&mut self, key: &str, items: &[impl AsRef<str>]) {
        if !items.is_empty() {
            self.environment += &format!("{key} = {}\n", array(items));
        }
    }

    pub fn vary(&mut self, why: &str, key: &str, values: &[impl AsRef<str>]) {
        self.matrix += &format!("{}{key} = {}\n", comment(why), array(values));
    }

    pub fn table(&mut self, text: &str) {
        self.tables += &format!("\n{text}\n");
    }

    /// `more` holds further keys of the step, a line each.
    pub fn step(&mut self, why: &str, name: &str, run: &str, more: &str) {
        let run = if run.contains('\n') { format!("'''\n{run}\n'''") } else { Value::from(run).to_string() };
        self.table(format!("{}[[step]]\nname = \"{name}\"\nrun = {run}\n{more}", comment(why)).trim_end());
    }

    pub fn to_toml(&self) -> String {
        let notes: String = self.notes.iter().map(|note| format!("\n{}", comment(note))).collect();
        let variable = |(name, value): (&String, &String)| format!("{name} = {}\n", Value::from(value.as_str()));
        let env: String = self.env.iter().map(variable).collect();
        let env = if env.is_empty() { env } else { format!("\n[environment.env]\n{env}") };
        // An `apt` list would lie under torch, which could then not be shared with other projects.
        let setup = match Vec::from_iter(self.system.iter().map(String::as_str)).join(" ") {
            packages if packages.is_empty() => packages,
            packages => format!("\n[[setup]]\nrun = \"apt-get update && apt-get install -y {packages}\"\n"),
        };
        let Self { environment, matrix, tables, .. } = self;
        format!(
            "#:schema ../scenario.schema.json\n{notes}\n{HEADER}{environment}{env}\n[matrix]\n{matrix}{setup}{tables}"
        )
    }
}
