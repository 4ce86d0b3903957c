//! `evenhand submit` runs a command on the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use reqwest::StatusCode;
use uuid::Uuid;

use super::follow;
use crate::agent::output::pattern;
use crate::agent::{Launch, WarnSignal};
use crate::api::ProblemCode;
use crate::cli::remote::Connection;
use crate::client::{Client, Error};
use crate::cluster::{AppForm, Locality, Name, RequestSpec, Resources, Span, WaitReason, limits};
use crate::support::input::amounts;
use crate::support::input::time_limit::parse_time_limit;
use crate::support::terminal;

const REQUEST: &str = "main";
/// These are enough retries to outlast a quick restart, and few enough to report a wrong address
/// soon.
const RETRIES: usize = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("members").args(["gang", "min_count"]).multiple(true))]
pub struct Args {
    #[command(flatten)]
    service: Connection,
    /// The queue to run in. Placement rules, if there are any, have the last word
    #[arg(long, default_value = "default")]
    queue: Name,
    /// What each copy needs, such as memory=4GiB,vcores=2,gpu=1
    #[arg(long, value_name = "AMOUNTS", value_parser = amounts::parse)]
    resources: Resources,
    /// How many copies to run. Each finds its number, from 0, in EVENHAND_INDEX
    #[arg(long, default_value_t = 1, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::UNITS_PER_REQUEST)))]
    count: u32,
    /// Start all the copies together, or none. Each gets RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT
    #[arg(long)]
    gang: bool,
    /// Make a gang of only this many copies. The others join it as there is room
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    min_count: Option<u32>,
    /// Keep the gang in one rack, or on nodes with one value of this label
    #[arg(long, value_name = "rack|LABEL", requires = "members", value_parser = label_key)]
    same: Option<Name>,
    /// How long each copy may run, such as 2h or 1-02:00:00 [default: what its queue sets]
    #[arg(long, value_name = "LIMIT", value_parser = parse_time_limit)]
    time: Option<Span>,
    /// Start only once these apps have succeeded, and be cancelled if one does not
    #[arg(long, value_name = "APPS", value_delimiter = ',')]
    after: Vec<Name>,
    /// Start only once these apps have ended, in whatever way
    #[arg(long, value_name = "APPS", value_delimiter = ',')]
    after_any: Vec<Name>,
    /// Stay until it has finished, say why it waits, show its output, and exit with its status
    #[arg(long)]
    wait: bool,
    /// What the app's id begins with [default: the program's name]
    #[arg(long)]
    name: Option<Name>,
    /// The app's whole id. Submitting the same again then runs nothing more
    #[arg(long, conflicts_with = "name")]
    id: Option<Name>,
    /// Whose it is [default: your token's user, or else your login name]
    #[arg(long, value_name = "NAME")]
    user: Option<Name>,
    /// Its rank among the apps of its queue. Higher goes first, and may preempt lower
    #[arg(long, default_value_t = 0, value_name = "N", allow_negative_numbers = true)]
    priority: i32,
    /// A variable for the command. A bare NAME takes its value from here. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Where to run it [default: the current directory, on a node that has it]
    #[arg(long, value_name = "DIRECTORY")]
    cwd: Option<PathBuf>,
    /// Add all output to this file on the node, as in logs/%j.out. %A is the app and %a the index
    #[arg(long, value_name = "PATTERN")]
    output: Option<String>,
    /// Run only on nodes with one of these values, as in gpu_model=a100,h100. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUES", value_parser = requirement)]
    labels: Vec<(Name, BTreeSet<Name>)>,
    /// Never run on these nodes
    #[arg(long, value_name = "NODES", value_delimiter = ',')]
    avoid: Vec<Name>,
    /// What it is sent when it is about to be preempted or stopped
    #[arg(long, default_value = "TERM", value_name = "SIGNAL", ignore_case = true)]
    warn_signal: WarnSignal,
    /// The program and its arguments. No shell reads them
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = args.service.client()?;
    let id = args.id()?;
    let request = args.request()?;
    let caller = retried(|| client.caller()).await?;
    let requests = [(Name::known(REQUEST), request.clone())].into();
    submit(&client, &id, &args.app(caller.user), &requests).await?;
    terminal::line(&id)?;
    warn_of_misfit(&client, &id, args.wait).await;
    if args.wait { follow::for_app(&client, &id, &request).await } else { Ok(ExitCode::SUCCESS) }
}

impl Args {
    /// The id is made here and not by the service, so that a call whose answer was lost can be
    /// repeated.
    fn id(&self) -> anyhow::Result<Name> {
        if let Some(id) = &self.id {
            return Ok(id.clone());
        }
        let id = format!("{}-{}", self.name(), hex::encode(&Uuid::new_v4().as_bytes()[..6]));
        id.parse().map_err(|why| anyhow!("--name makes an id that {why}"))
    }

    fn name(&self) -> &str {
        let is_plain = |name: &&str| {
            name.starts_with(char::is_alphanumeric)
                && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
                && name.len() <= 64
        };
        let program = Path::new(&self.command[0]).file_name().and_then(|name| name.to_str());
        self.name.as_deref().or(program.filter(is_plain)).unwrap_or("job")
    }

    fn app(&self, bound_user: Option<Name>) -> AppForm {
        AppForm {
            queue: Some(self.queue.clone()),
            user: self
                .user
                .clone()
                .or(bound_user)
                .or_else(|| whoami::username().ok()?.parse().ok()),
            groups: Vec::new(),
            weight: 1.0,
            priority: self.priority,
            finish_when_done: true,
            after: self.after.iter().cloned().collect(),
            after_any: self.after_any.iter().cloned().collect(),
        }
    }

    fn request(&self) -> anyhow::Result<RequestSpec> {
        let avoid = self.avoid.iter().cloned().collect();
        let mut locality = Locality { avoid, same: self.same.clone(), ..Locality::default() };
        for (key, values) in &self.labels {
            locality.labels.entry(key.clone()).or_default().extend(values.iter().cloned());
        }
        Ok(RequestSpec {
            min_count: self.min_count.unwrap_or(if self.gang { self.count } else { 0 }),
            time_limit: self.time,
            requeue: true,
            locality,
            payload: Some(self.launch()?.payload()?),
            ..RequestSpec::new(self.resources.clone(), self.count)
        })
    }

    fn launch(&self) -> anyhow::Result<Launch> {
        let cwd = self.cwd.as_ref().map_or_else(std::env::current_dir, std::path::absolute);
        let cwd = cwd.context("cannot find the current directory; give --cwd in full")?;
        let output = self.output.as_ref();
        let output = output.map(|it| pattern::for_payload(it, self.name(), self.count > 1));
        Ok(Launch {
            command: self.command.clone(),
            env: self.env.iter().cloned().collect(),
            cwd: Some(cwd.to_str().context("the directory's name is not UTF-8")?.into()),
            cwd_optional: self.cwd.is_none(),
            output: output.transpose().context("--output cannot be used")?,
            warn_signal: self.warn_signal,
        })
    }
}

async fn submit(
    client: &Client,
    id: &Name,
    app: &AppForm,
    requests: &BTreeMap<Name, RequestSpec>,
) -> anyhow::Result<()> {
    match retried(|| client.submit(id, app, requests)).await {
        Err(Error::Refused { code: ProblemCode::AppFinished, .. }) => {
            terminal::eprint_line(&format!("{id} has finished already, and is not run again"));
            Ok(())
        }
        Err(Error::Refused { status: StatusCode::CONFLICT, detail, .. }) => {
            bail!("cannot submit {id}: {detail}")
        }
        Err(error) if error.is_transient() => {
            Err(error).context(format!("cannot submit; with --id {id} it is safe to try again"))
        }
        outcome => Ok(outcome?),
    }
}

/// The job stands, since a node may yet join. So a failure to ask is no failure of the command.
async fn warn_of_misfit(client: &Client, id: &Name, will_wait: bool) {
    let waiting = client.explain(id, 1).await.ok().and_then(|(mut waits, _)| waits.pop());
    // A wait says this itself, unless the job is held.
    let waiting = waiting.filter(|it| !will_wait || it.reason != WaitReason::NoNode);
    if let Some(why) = waiting.and_then(|it| it.misfit) {
        terminal::eprint_line(&format!(
            "warning: {id} cannot start on the nodes as they are. {why}"
        ));
    }
}

async fn retried<T, F: Future<Output = Result<T, Error>>>(
    call: impl Fn() -> F,
) -> Result<T, Error> {
    for _ in 0..RETRIES {
        match call().await {
            Err(error) if error.is_transient() => tokio::time::sleep(RETRY_PAUSE).await,
            outcome => return outcome,
        }
    }
    call().await
}

fn variable(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some(("", _)) => Err("write a variable as in EPOCHS=10".into()),
        Some((name, value)) => Ok((name.into(), value.into())),
        None => Ok((text.into(), std::env::var(text).map_err(|why| why.to_string())?)),
    }
}

fn label_key(text: &str) -> Result<Name, String> {
    if text.contains('=') {
        return Err("write only the label's key; --label chooses among its values".into());
    }
    text.trim().parse()
}

fn requirement(text: &str) -> Result<(Name, BTreeSet<Name>), String> {
    let (key, values) = crate::cli::commands::admin::agent::label(text)?;
    let values = values.split(',').map(|value| value.trim().parse()).collect::<Result<_, String>>();
    Ok((key, values.map_err(|why| format!("each value {why}"))?))
}
