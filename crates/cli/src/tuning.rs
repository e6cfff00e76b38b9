//! The library's [`Options`]. Each flag has the name of the method that it calls, and a command
//! takes only the groups that bear on it.

use std::time::Duration;

use freshwire::Options;

use crate::units;

/// Gives a group its `apply`, which calls the method of each of these flags that was given.
macro_rules! applies {
    ($group:ident: $($flag:ident),*) => {
        impl $group {
            pub(crate) fn apply(&self, options: Options) -> Options {
                $(let options = self.$flag.into_iter().fold(options, Options::$flag);)*
                options
            }
        }
    };
}

/// All the groups, for a command that sends and receives messages.
#[derive(clap::Args)]
pub(crate) struct TuningFlags {
    #[command(flatten)]
    pacing: PacingFlags,

    #[command(flatten)]
    link: LinkFlags,

    #[command(flatten)]
    limits: LimitFlags,
}

impl TuningFlags {
    pub(crate) fn options(&self) -> Options {
        self.limits.apply(self.link.apply(self.pacing.apply(Options::new())))
    }
}

/// For a command that sends.
#[derive(clap::Args)]
#[command(next_help_heading = "Tuning")]
pub(crate) struct PacingFlags {
    /// Never send faster than this, such as 2mbit [default: no cap]
    #[arg(long, value_name = "RATE", value_parser = units::rate)]
    max_rate: Option<u64>,

    /// Send packets this far apart, such as 4ms [default: adapt to the link]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    fixed_gap: Option<Duration>,

    /// The queuing delay to stay under [default: set from the link]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    delay_target: Option<Duration>,
}

applies!(PacingFlags: max_rate, fixed_gap, delay_target);

/// For either end of a channel.
#[derive(clap::Args)]
#[command(next_help_heading = "Tuning")]
pub(crate) struct LinkFlags {
    /// Mark packets with this code point; 46 asks for expedited forwarding
    #[arg(long, value_name = "0-63")]
    dscp: Option<u8>,

    /// Run the network thread at this real-time priority
    #[arg(long, value_name = "1-99")]
    thread_priority: Option<u8>,

    /// Report a peer that is silent this long [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    unreachable_after: Option<Duration>,

    /// Give up on a peer that is silent this long [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    closed_after: Option<Duration>,
}

applies!(LinkFlags: dscp, thread_priority, unreachable_after, closed_after);

/// For a command that carries messages.
#[derive(clap::Args)]
#[command(next_help_heading = "Limits (the lesser of the two sides holds)")]
pub(crate) struct LimitFlags {
    /// Events of one priority that may wait [default: 4096]
    #[arg(long, value_name = "COUNT")]
    max_events: Option<usize>,

    /// Their bytes, with the state that they pin [default: 32MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::bytes)]
    max_event_bytes: Option<usize>,

    /// Keys that may have a value [default: 65536]
    #[arg(long, value_name = "COUNT")]
    max_keys: Option<usize>,

    /// The sum of their values [default: 32MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::bytes)]
    max_state_bytes: Option<usize>,

    /// The largest message [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::bytes)]
    max_message_bytes: Option<usize>,

    /// Lanes that may be open [default: 4096]
    #[arg(long, value_name = "COUNT")]
    max_lanes: Option<usize>,
}

applies!(
    LimitFlags: max_events, max_event_bytes, max_keys, max_state_bytes, max_message_bytes, max_lanes
);
