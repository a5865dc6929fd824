//! The flags that several commands share.

use std::path::PathBuf;

use aks_pki::check::Refusal;
use aks_pki::plan::{Completed, Plan, Settings};
use aks_pki::x509::{Bundle, KeyType};
use aks_pki::{Error, Period, Result};
use clap::{Args, ValueEnum};
use jiff::Timestamp;

use crate::input::{self, Passwords};

#[derive(Args)]
#[command(next_help_heading = "General options")]
pub(crate) struct Global {
    /// Act as if it were this date or RFC 3339 time
    #[arg(long, global = true, value_name = "TIME", value_parser = aks_pki::parse_moment)]
    at: Option<Timestamp>,
    /// Also list what passed or was skipped, and each request to Azure
    #[arg(short, long, global = true)]
    pub(crate) verbose: bool,
}

impl Global {
    pub(crate) fn at(&self) -> Timestamp {
        self.at.unwrap_or_else(|| Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default())
    }

    /// The time for new certificates, which would break a cluster if it lay ahead.
    pub(crate) fn issue_time(&self) -> Timestamp {
        if let Some(at) = self.at.filter(|at| *at > Timestamp::now()) {
            crate::terminal::note(format!("Because of --at, new certificates are not valid until about {at}."));
        }
        self.at()
    }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

// How a command that writes is run.
#[derive(Args)]
pub(crate) struct Mode {
    /// Check everything and show the plan, but write nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    pub(crate) format: Format,
}

impl Mode {
    /// A dry run drops its result, so quick keys will do.
    pub(crate) fn carry_out(&self, plan: &Plan) -> Result<Completed, Refusal> {
        let plan = if self.dry_run { &plan.rehearsal() } else { plan };
        crate::terminal::with_progress(|progress| plan.carry_out(progress))
    }
}

// A cluster, given by position or with aks-engine's flag. A doc comment here would become each command's help.
#[derive(Args)]
pub(crate) struct ClusterArg {
    /// An apimodel, a cluster's folder, or - for standard input
    target: Option<PathBuf>,
    /// The same as TARGET
    #[arg(short = 'm', long, value_name = "TARGET", conflicts_with = "target")]
    api_model: Option<PathBuf>,
}

impl ClusterArg {
    pub(crate) fn given(&self) -> Option<&PathBuf> {
        self.target.as_ref().or(self.api_model.as_ref())
    }

    pub(crate) fn path(&self) -> Result<&PathBuf> {
        self.given().ok_or_else(|| Error::new("no TARGET was given").hint("name an apimodel or a cluster's folder"))
    }
}

#[derive(Args)]
pub(crate) struct KeyArgs {
    /// The type of new keys: rsa4096, rsa3072, rsa2048, p256 or p384 [default: like the existing keys, or rsa4096]
    #[arg(long, value_name = "TYPE")]
    key_type: Option<KeyType>,
    /// How long new certificates last, such as 90d or 2y [default: as long as the old ones, or 30y]
    #[arg(long, value_name = "PERIOD", value_parser = lifetime)]
    validity: Option<Period>,
    /// The same for a new or extended CA
    #[arg(long, value_name = "PERIOD", value_parser = lifetime)]
    ca_validity: Option<Period>,
}

impl KeyArgs {
    pub(crate) fn settings(&self, now: Timestamp) -> Settings {
        Settings {
            key_type: self.key_type,
            validity: self.validity,
            ca_validity: self.ca_validity,
            ..Settings::at(now)
        }
    }
}

pub(crate) fn lifetime(text: &str) -> Result<Period> {
    let period: Period = text.parse()?;
    if period.after(Timestamp::UNIX_EPOCH) == Timestamp::UNIX_EPOCH {
        Err(Error::new("it must be longer than zero"))
    } else {
        Ok(period)
    }
}

/// An API server's URL.
pub(crate) fn server(text: &str) -> Result<String> {
    let url = if text.contains("://") { text.trim().to_owned() } else { format!("https://{}", text.trim()) };
    url.parse::<aks_pki::azure::net::Endpoint>().map(|_| url)
}

#[derive(Args)]
pub(crate) struct CaArgs {
    /// A CA's certificate or chain; alone, a PFX, a PEM file or a Secret that also holds the key
    #[arg(long, alias = "ca-certificate-path", value_name = "FILE")]
    pub(crate) ca_cert: Option<PathBuf>,
    /// That CA's private key
    #[arg(long, alias = "ca-private-key-path", value_name = "FILE", requires = "ca_cert")]
    pub(crate) ca_key: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) passwords: Passwords,
}

impl CaArgs {
    pub(crate) fn bundle(&self) -> Result<Option<Bundle>> {
        self.passwords.protect_file();
        self.ca_cert.as_ref().map(|file| input::pair(file, self.ca_key.as_deref(), &self.passwords)).transpose()
    }
}
