//! The `--database` flag of the commands that open the log themselves.

#[derive(clap::Args)]
pub struct Database {
    /// Where the log is kept: sqlite://FILE, which `serve` creates if missing, or postgres://...
    #[arg(
        long,
        env = "EVENHAND_DATABASE",
        default_value = "sqlite://evenhand.db",
        value_name = "URL",
        hide_env_values = true
    )]
    pub database: String,
}
