//! Flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshwire::{
    Authorities, Certificate, Channel, ChannelBuilder, Listener, ListenerBuilder, Options, Path,
    Ticket,
};

use crate::mistakes::{explain, explain_bind};
use crate::text_file::read_pem;
use crate::{ticket_file, units};

/// For every command that serves.
#[derive(clap::Args)]
pub(crate) struct ServeFlags {
    /// Also serve the network on this UDP address; [::]:0 is every interface and a free port
    #[arg(long, value_name = "ADDR:PORT")]
    bind: Option<String>,

    /// Write the ticket to this private file once listening, and not to standard error
    #[arg(long, value_name = "FILE")]
    pub(crate) ticket_file: Option<PathBuf>,

    /// Keep the key, token and port in this file, so that the ticket outlives a restart
    #[arg(long, value_name = "FILE", requires = "bind")]
    identity_file: Option<PathBuf>,

    /// Put this address in the ticket in place of the bound one; may be repeated
    #[arg(long, value_name = "HOST[:PORT]", requires = "bind")]
    advertise: Vec<String>,

    /// Let in anyone who can reach the port, with no token
    #[arg(long, requires = "bind")]
    pub(crate) public: bool,

    /// Let other users of this host connect, if they share the folder in FRESHWIRE_DIR
    #[arg(long)]
    any_user: bool,

    /// Present this PEM certificate chain, in place of a key that the ticket pins
    #[arg(long, value_name = "FILE", requires_all = ["bind", "private_key"])]
    certificate: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "certificate")]
    private_key: Option<PathBuf>,
}

impl ServeFlags {
    /// Starts listening, and makes the ticket known.
    pub(crate) fn bind(&self, builder: ListenerBuilder) -> Result<Listener> {
        let listener = self.configure(builder)?.bind();
        let listener =
            listener.map_err(|error| explain_bind(&error).unwrap_or_else(|| error.into()))?;
        let (ticket, name) = (listener.ticket(), listener.ticket().name());
        match (self.write_ticket(ticket)?, &self.bind) {
            (Some(file), _) => status!("listening as {name}; the ticket is in {}", file.display()),
            (None, Some(_)) => {
                status!("listening as {name}; whoever has this ticket gets in:\n{ticket}")
            }
            (None, None) => status!("listening as {name}, on this host only"),
        }
        Ok(listener)
    }

    /// Writes the ticket file, if one was asked for, and returns its path.
    pub(crate) fn write_ticket(&self, ticket: &Ticket) -> Result<Option<&std::path::Path>> {
        let Some(file) = &self.ticket_file else { return Ok(None) };
        self.identity_file.iter().try_for_each(|identity| self.spare(identity, "the identity"))?;
        ticket_file::write(file, ticket)?;
        Ok(Some(file))
    }

    /// Fails if the ticket would be written over `input`.
    pub(crate) fn spare(&self, input: &std::path::Path, what: &str) -> Result<()> {
        ensure!(
            !self.ticket_file.iter().any(|file| is_same_file(input, file)),
            "the ticket would overwrite {what}; give --ticket-file another file"
        );
        Ok(())
    }

    pub(crate) fn configure(&self, mut builder: ListenerBuilder) -> Result<ListenerBuilder> {
        builder = self.bind.iter().fold(builder, ListenerBuilder::network);
        builder = self.identity_file.iter().fold(builder, ListenerBuilder::identity_file);
        builder = self.advertise.iter().fold(builder, ListenerBuilder::advertise);
        if self.public {
            builder = builder.public();
        }
        if self.any_user {
            builder = builder.any_user(true);
        }
        if let (Some(chain), Some(key)) = (&self.certificate, &self.private_key) {
            self.spare(chain, "the certificate")?;
            self.spare(key, "the private key")?;
            let certificate = Certificate::from_pem(&read_pem(chain)?, &read_pem(key)?);
            builder = builder.certificate(certificate.context("cannot use --certificate")?);
        }
        Ok(builder)
    }
}

/// Also for a file that is yet to be made.
pub(crate) fn is_same_file(one: &std::path::Path, other: &std::path::Path) -> bool {
    let resolve = |path: &std::path::Path| {
        path.canonicalize().ok().or_else(|| {
            let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
            Some(folder.join(path.file_name()?))
        })
    };
    matches!((resolve(one), resolve(other)), (Some(one), Some(other)) if one == other)
}

/// For every command that connects.
#[derive(clap::Args)]
pub(crate) struct DialFlags {
    /// The name of a service on this host, a ticket, or @FILE for the ticket in a file
    target: String,

    #[command(flatten)]
    route: RouteFlags,
}

/// The rest of [`DialFlags`], for a command that takes several targets.
#[derive(clap::Args)]
pub(crate) struct RouteFlags {
    /// Which way to go; a path that is asked for never falls back
    #[arg(long, value_enum, default_value = "auto")]
    path: PathChoice,

    /// How long to wait for the listener, and its ticket file, to appear
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = units::duration)]
    pub(crate) timeout: Duration,

    /// PEM certificates that may vouch for a listener whose ticket has no pin
    #[arg(long, value_name = "FILE")]
    authorities: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PathChoice {
    Auto,
    Local,
    Network,
}

impl DialFlags {
    pub(crate) fn connect(&self, service_type: Option<&str>, options: Options) -> Result<Channel> {
        self.connect_with(service_type, options, |builder| builder)
    }

    /// `choose` adds what only some commands offer.
    pub(crate) fn connect_with(
        &self,
        service_type: Option<&str>,
        options: Options,
        choose: impl FnOnce(ChannelBuilder) -> ChannelBuilder,
    ) -> Result<Channel> {
        self.route.connect(&self.target, service_type, options, choose)
    }
}

impl RouteFlags {
    pub(crate) fn connect(
        &self,
        target: &str,
        service_type: Option<&str>,
        options: Options,
        choose: impl FnOnce(ChannelBuilder) -> ChannelBuilder,
    ) -> Result<Channel> {
        let options = self.options(options)?;
        let target = ticket_file::resolve(target, self.timeout)?;
        let builder = Channel::builder(&target).path(self.path()).timeout(self.timeout);
        let builder = service_type.into_iter().fold(builder, |builder, t| builder.service_type(t));
        let channel = choose(builder.options(options)).connect();
        channel.map_err(|error| explain(&error, &target).unwrap_or_else(|| error.into()))
    }

    pub(crate) fn path(&self) -> Option<Path> {
        match self.path {
            PathChoice::Auto => None,
            PathChoice::Local => Some(Path::Local),
            PathChoice::Network => Some(Path::Network),
        }
    }

    /// `options`, with the authorities to trust.
    pub(crate) fn options(&self, options: Options) -> Result<Options> {
        let Some(file) = &self.authorities else { return Ok(options) };
        let authorities = Authorities::from_pem(&read_pem(file)?);
        Ok(options.authorities(&authorities.context("cannot use --authorities")?))
    }
}

/// For a command whose standard output carries messages or frames.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct StatsFlags {
    /// Print statistics to standard error, every second
    #[arg(long)]
    pub(crate) stats: bool,

    /// Print those as lines of JSON
    #[arg(long, requires = "stats")]
    pub(crate) json: bool,
}
