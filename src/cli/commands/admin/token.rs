//! `evenhand token` makes, lists and revokes the tokens in a file.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ArgGroup;

use crate::cluster::Name;
use crate::server::auth::{Grant, Role, Tokens};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("action").required(true).args(["name", "list", "revoke"])))]
pub struct Args {
    /// The file that `serve --tokens` reads. A missing one is created
    #[arg(long, env = "EVENHAND_TOKENS", value_name = "FILE")]
    file: PathBuf,
    /// Make a token and print its secret. Events record this name
    #[arg(long, requires = "role")]
    name: Option<Name>,
    /// What the new token may do
    #[arg(long, conflicts_with_all = ["list", "revoke"])]
    role: Option<Role>,
    /// For a client: a queue that it may use, with all below it. May be repeated
    #[arg(long, conflicts_with_all = ["list", "revoke"], required_if_eq("role", "client"))]
    queue: Vec<Name>,
    /// For a client: the user whose apps it runs. It can then change and end no others
    #[arg(long, conflicts_with_all = ["list", "revoke"], value_name = "NAME")]
    user: Option<Name>,
    /// For a node: the id that it reports as, if that is not the token's name
    #[arg(long, conflicts_with_all = ["list", "revoke"], value_name = "ID")]
    node: Option<Name>,
    /// Print each token's name, role and limits, separated by tabs
    #[arg(long)]
    list: bool,
    /// Remove a token
    #[arg(long, value_name = "NAME")]
    revoke: Option<Name>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args { file, name, role, queue, user, node, revoke, .. } = args;
    match (name.zip(role), revoke) {
        (Some((name, role)), _) => {
            let node = node.or_else(|| (role == Role::Node).then(|| name.clone()));
            let (grant, secret) = Grant::new(role, queue, node, user);
            Tokens::edit(&file, |tokens| tokens.add(name, grant))?;
            Ok(writeln!(std::io::stdout(), "{secret}")?)
        }
        (None, Some(name)) => Tokens::edit(&file, |tokens| tokens.revoke(&name)),
        (None, None) => list(&file),
    }
}

fn list(file: &Path) -> anyhow::Result<()> {
    for (name, Grant { role, queues, node, user, .. }) in Tokens::read(file)?.iter() {
        let limits: String = queues.iter().chain(node).map(|limit| format!("\t{limit}")).collect();
        let user = user.as_ref().map(|user| format!("\tuser={user}")).unwrap_or_default();
        writeln!(std::io::stdout(), "{name}\t{role}{limits}{user}")?;
    }
    Ok(())
}
