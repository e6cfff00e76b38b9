//! What `hub` and `relay` share: where they listen, how they say so, and how they stop.

use std::io::{self, IsTerminal, Write};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::Resettable;
use freshwire::{Driver, Listener, ListenerBuilder, Options, Ticket};
use freshwire_world::web::Gateway;
use freshwire_world::{Invitation, Running};

use crate::flags::ServeFlags;
use crate::http::HttpFlags;
use crate::{sys, units};

pub(crate) const TUNING: &str = "Tuning";
const PAGE_VALID_FOR: Duration = Duration::from_secs(24 * 3600);

/// For a server of a world. Unlike other services it is always on the network, if only on loopback,
/// because its ticket's token is what signs invitations.
#[derive(clap::Args)]
#[command(
    mut_arg("bind", |bind| bind.default_value("127.0.0.1:0")
        .help("The UDP address to serve; [::]:0 is every interface and a free port")),
    mut_arg("ticket_file", |file| file
        .help("Write the ticket to this private file once listening, and not to standard output")),
    mut_arg("identity_file", |file| file.requires(Resettable::Reset)),
    mut_arg("advertise", |address| address.requires(Resettable::Reset)),
    mut_arg("certificate", |chain| chain.requires(Resettable::Reset).requires("private_key")),
    mut_arg("public", |public| public.requires(Resettable::Reset).hide(true)),
)]
pub(crate) struct ServerFlags {
    /// A name by which programs of this host can join with no ticket [default: a unique one]
    #[arg(long)]
    pub(crate) name: Option<String>,

    #[command(flatten)]
    pub(crate) serve: ServeFlags,

    /// Refuse further members and relays while this many are connected [default: 16384]
    #[arg(long, value_name = "COUNT", help_heading = TUNING)]
    max_peers: Option<usize>,

    /// Refuse further members while this many are in, also through relays [default: 16384]
    #[arg(long, value_name = "COUNT", help_heading = TUNING)]
    pub(crate) max_members: Option<usize>,

    /// The longest that a change waits to share a packet with others [default: 40ms]
    #[arg(long, value_name = "TIME", value_parser = units::duration, help_heading = TUNING)]
    pub(crate) max_send_interval: Option<Duration>,

    /// Log out a member that is unreachable this long [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = units::duration, help_heading = TUNING)]
    pub(crate) member_timeout: Option<Duration>,

    /// Close a link for which more bytes of events wait [default: 8MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::bytes, help_heading = TUNING)]
    pub(crate) max_backlog_bytes: Option<usize>,

    /// Never send faster than this on any one link, such as 2mbit [default: no cap]
    #[arg(long, value_name = "RATE", value_parser = units::rate, help_heading = TUNING)]
    max_rate: Option<u64>,

    /// Mark packets with this code point; 46 asks for expedited forwarding
    #[arg(long, value_name = "0-63", help_heading = TUNING)]
    dscp: Option<u8>,

    #[command(flatten)]
    http: HttpFlags,
}

/// Calls the builder's method of the same name for each of these flags that was given.
macro_rules! apply {
    ($builder:expr, $flags:expr => $($flag:ident),*) => {{
        let builder = $builder;
        $(let builder = $flags.$flag.into_iter().fold(builder, |builder, value| builder.$flag(value));)*
        builder
    }};
}
pub(crate) use apply;

impl ServerFlags {
    /// `kind` begins the default name.
    pub(crate) fn listener(&self, kind: &str) -> Result<ListenerBuilder> {
        ensure!(
            !self.serve.public,
            "a public {kind} would let anyone run a relay; \
             leave out --public, and publish a ticket from `freshwire invite`"
        );
        let builder = match &self.name {
            Some(name) => Listener::builder(name),
            None => Listener::builder(kind).unique_name(true),
        };
        self.serve.configure(apply!(builder, self => max_peers))
    }

    pub(crate) fn options(&self) -> Result<Options> {
        let options = apply!(Options::new(), self => max_rate, dscp);
        // On one core, the companion thread would only take turns with the server's.
        if thread::available_parallelism().is_ok_and(|cores| cores.get() == 1) {
            return Ok(options.driver(&Driver::new().context("cannot start the driver")?));
        }
        Ok(options)
    }

    /// Makes the server known, and waits until a signal has stopped it or it has ended by itself.
    pub(crate) fn attend(&self, server: Running) -> Result<()> {
        sys::raise_file_limit();
        let gateway = self.http.bind(&server)?;
        let page =
            gateway.as_ref().map(|gateway| self.page(gateway, server.ticket())).transpose()?;
        let (http, stopper) = (gateway.as_ref().map(Gateway::url), server.stopper());
        sys::stop_on_signal(move || {
            tracing::info!("stopping");
            drop(gateway);
            stopper.stop();
        })
        .context("cannot watch for signals")?;

        let ticket = server.ticket();
        let file = self.serve.write_ticket(ticket)?;
        file.is_none().then_some(ticket).into_iter().for_each(print_line);
        page.into_iter().for_each(print_line);
        let addresses = ticket.addresses().collect::<Vec<_>>().join(" ");
        let ticket_file = file.map(|file| tracing::field::display(file.display()));
        tracing::info!(name = ticket.name(), addresses, http, ticket_file, "listening");

        server.wait()?;
        tracing::info!("stopped");
        Ok(())
    }

    /// The page's address. A service's output is often its log, so that gets no invitation.
    fn page(&self, gateway: &Gateway, own: &Ticket) -> Result<String> {
        if self.serve.ticket_file.is_some() && !io::stdout().is_terminal() {
            return Ok(gateway.url());
        }
        Ok(gateway.link(&Invitation::new(PAGE_VALID_FOR).issue(own)?))
    }
}

/// Secrets go to standard output, apart from the logs. A server goes on if nobody reads it.
fn print_line(line: impl std::fmt::Display) {
    let _ = writeln!(io::stdout(), "{line}");
}
