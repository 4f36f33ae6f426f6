//! Sends a job's pip and uv to their index.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::super::{Connection, Container, Installers, Resolution, Witness, set};
use super::downloads::Downloads;
use super::settings::{EXTRA_INDEXES, INDEX, PROXY, TRUSTED_HOSTS};
use super::{Index, NAME, PIP, Pip, Session, View, constraints};
use crate::engine::{Job, SECRETS_DIR};
use crate::error::{Error, Result};
use crate::host::http::Route;
use crate::host::{HostSettings, read_text};
use crate::parallel::locked;
use crate::scenario::IndexOptions;

/// How uv, and a pip that goes straight to its index, begin to tell of a failed request.
const FAILED_REQUESTS: [&str; 4] = ["Failed to fetch: ", "Request failed after", "Retrying (Retry(", "HTTP error 5"];

impl Pip {
    /// A view of the index that the container's scripts use. `None` where there is none that the relay can serve.
    pub fn open(&self, with: &Installers, on: &Container, view: View) -> Result<Option<Arc<Session>>> {
        self.open_for(with, on, &own_indexes(&on.settings.env), view)
    }

    pub(super) fn open_for(
        &self,
        with: &Installers,
        on: &Container,
        own: &IndexOptions,
        view: View,
    ) -> Result<Option<Arc<Session>>> {
        let (host, cutoff) = (with.host(), view.cutoff.or(on.resolution.cutoff()));
        let main = match own.index.as_ref().or(host.env.get(INDEX)) {
            Some(named) => Some(named.clone()),
            None => default_index(with, on)?,
        };
        let Some(main) = main else { return Ok(None) };
        let extra = own
            .extra_index
            .as_ref()
            .or(host.env.get(EXTRA_INDEXES))
            .into_iter()
            .flat_map(|extra| extra.split_whitespace());
        let roots: Vec<String> = [main].into_iter().chain(extra.map(str::to_owned)).collect();
        let is_on_the_web = roots.iter().all(|root| root.starts_with("http"));
        let relay = match cutoff {
            Some(_) if !is_on_the_web => {
                return Err(Error::invalid(
                    "a pip index that is a folder gives no dates, so `as_of` cannot be honoured",
                )
                .hint("use an index whose pages have `upload-time`, or pin versions instead"));
            }
            Some(_) => Some(with.relay_for_dates(on)?),
            None => with.relay(on)?.filter(|_| is_on_the_web),
        };
        let Some(relay) = relay else { return Ok(None) };
        let known = locked(&self.indexes).get(&roots).cloned();
        let index = match known {
            Some(index) => index,
            None => {
                let index = Arc::new(Index::new(roots.clone(), host)?);
                locked(&self.indexes).entry(roots).or_insert(index).clone()
            }
        };
        let (folder, scratch) = (with.cache.downloads(NAME)?, with.cache.scratch_folder().to_owned());
        let downloads = Arc::new(Downloads { folder, scratch, announce: with.announce.clone() });
        let is_named = own.index.is_some()
            || own.extra_index.is_some()
            || [INDEX, EXTRA_INDEXES].iter().any(|name| host.env.contains_key(*name));
        Ok(Some(Session::open(relay, index, downloads, View { cutoff, ..view }, is_named || cutoff.is_some())))
    }

    pub(super) fn connect_job(&self, with: &Installers, to: &Container, job: &mut Job) -> Result<Connection> {
        if let Some(constraints) = constraints(&to.resolution) {
            job.secret_files.insert("pip-pins".to_owned(), constraints.into_bytes());
            job.secret_env.extend(
                ["PIP_CONSTRAINT", "UV_CONSTRAINT"].map(|name| (name.to_owned(), format!("{SECRETS_DIR}/pip-pins"))),
            );
        }
        // uv goes straight to its index, whose address it writes into a project's own lock.
        let cutoff = to.resolution.cutoff();
        job.secret_env.extend(cutoff.map(|cutoff| ("UV_EXCLUDE_NEWER".to_owned(), cutoff.to_string())));
        let own = own_indexes(&job.env);
        let session = match &to.resolution.pip_session {
            Some(session) => Some(session.clone()),
            // An index that the scenario chose is part of what it tests, and may exist only inside the container.
            None if own != IndexOptions::default() && cutoff.is_none() => None,
            None => self.open_for(with, to, &own, View::default())?,
        };
        let Some(session) = session else {
            // A pip that the script itself installs must not resolve as if there were no date.
            job.secret_env.extend(
                cutoff.map(|_| (INDEX.to_owned(), "file:///as_of/needs/a/python/axis/or/PIP_INDEX_URL".to_owned())),
            );
            let folders =
                ["http", "http-v2"].into_iter().filter(|_| job.user == 0 && (to.has(NAME) || to.has("conda")));
            for folder in folders.collect::<Vec<_>>() {
                job.caches.push(with.cache.mount(&format!("pip-{folder}"), &format!("/root/.cache/pip/{folder}"))?);
            }
            return Ok(None);
        };
        // A foreign pip does not look where a Linux one does.
        Self::attach(with, to, &session, session.overrides_config || job.env.contains_key("ENVREPRO_PIP"), job)?;
        Ok(Some(Box::new(session)))
    }

    /// Sends a job's pip to a session. Unless `overrides`, a pip.conf in the container still wins.
    fn attach(with: &Installers, to: &Container, session: &Session, overrides: bool, job: &mut Job) -> Result<()> {
        let relay = with.relay_for_dates(to)?;
        for name in [INDEX, EXTRA_INDEXES] {
            job.env.remove(name);
            job.secret_env.remove(name);
        }
        // pip would send the relay's requests through this proxy too.
        if let Some(proxy) = job.secret_env.remove(PROXY) {
            job.secret_env.entry("https_proxy".to_owned()).or_insert(proxy);
        }
        relay.admit(job);
        // The relay has a time-out of its own, and may first wait for the same download in another cell.
        job.secret_env.entry("PIP_DEFAULT_TIMEOUT".to_owned()).or_insert("1800".to_owned());
        if !relay.is_on_loopback() {
            *job.secret_env.entry(TRUSTED_HOSTS.to_owned()).or_default() += &format!(" {}", relay.place());
        }
        if session.is_for_uv() {
            job.secret_env.insert("UV_DEFAULT_INDEX".to_owned(), session.address.clone());
        }
        // Before its release 42, setuptools fetched `setup_requires` itself, and took no setting of pip's.
        if to.resolution.cutoff().is_some() && job.user == 0 {
            let settings = format!("[easy_install]\nindex_url = {}\n", session.address);
            job.secret_files.insert("distutils.cfg".to_owned(), settings.into());
            set::link(job, "/root/.pydistutils.cfg", &format!("{SECRETS_DIR}/distutils.cfg"));
        }
        if overrides {
            job.secret_env.insert(INDEX.to_owned(), session.address.clone());
            return Ok(());
        }
        job.secret_files.insert("pip.conf".to_owned(), format!("[global]\nindex-url = {}\n", session.address).into());
        job.secret_env.insert("XDG_CONFIG_DIRS".to_owned(), "/dev/shm/.envrepro:/etc/xdg".to_owned());
        set::link(job, "/dev/shm/.envrepro/pip/pip.conf", &format!("{SECRETS_DIR}/pip.conf"));
        Ok(())
    }
}

pub fn probe(with: &Installers, container: &Container, last_words: &str) -> Result<()> {
    let is_unseen = with.relay(container)?.is_none() && last_words.contains("(from versions: none)");
    if container.settings.env.contains_key(INDEX)
        || !(is_unseen || FAILED_REQUESTS.iter().any(|text| last_words.contains(text)))
    {
        return Ok(());
    }
    let Some(index) = with.host().env.get(INDEX) else {
        let script = "python3 -m pip --version || exit 0
                python3 -m pip download --no-cache-dir --no-deps --retries 1 --timeout 30 --dest /tmp/probe six";
        return with.probe_inside("the pip index", container, script, "PIP_");
    };
    // Only the index itself is asked for the pages and files that the output names.
    let root = url::Url::parse(index).ok();
    let named = last_words.split(|letter: char| letter.is_whitespace() || "`'()".contains(letter)).filter_map(|word| {
        let (url, root) = (url::Url::parse(word).ok()?, root.as_ref()?);
        root.join(url.path()).ok().filter(|own| own.origin() == url.origin()).map(String::from)
    });
    named.rev().take(3).chain([index.clone()]).try_for_each(|address| probe_address(with.host(), &address))
}

impl Witness for Arc<Session> {
    fn testify(&self, job_failed: bool, _last_words: &str) -> Result<()> {
        self.trouble(job_failed)
    }
}

impl Container {
    pub fn through(&self, pip_session: Option<Arc<Session>>) -> Self {
        Self { resolution: Resolution { pip_session, ..self.resolution.clone() }, ..self.clone() }
    }
}

fn own_indexes(env: &BTreeMap<String, String>) -> IndexOptions {
    IndexOptions {
        index: env.get(INDEX).cloned(),
        extra_index: env.get(EXTRA_INDEXES).cloned(),
        ..IndexOptions::default()
    }
}

pub fn probe_address(host: &HostSettings, address: &str) -> Result<()> {
    host.probe("the pip index", address, Route { proxy: host.env.get(PROXY).map(String::as_str), ..Route::default() })
        .map(drop)
}

/// pip knows where its default index is, and this program names none. The answer is kept for cells that have no pip yet.
fn default_index(with: &Installers, on: &Container) -> Result<Option<String>> {
    let note = with.cache.downloads_path(NAME).join("default-index");
    if let Some(known) = read_text(&note) {
        return Ok(Some(known));
    }
    let help = with.capture(on, &format!("COLUMNS=999 PIP_CONFIG_FILE=/dev/null {PIP} download --isolated --help"))?;
    let described = help.lines().find(|line| line.contains("--index-url"));
    let found = described.and_then(|line| Some(line.split_once("(default ")?.1.split_once(')')?.0.to_owned()));
    if let Some(address) = &found {
        with.cache.downloads(NAME).and_then(|_| crate::project::write_atomically(&note, address.as_bytes()))?;
    }
    Ok(found)
}
