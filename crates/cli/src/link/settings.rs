//! The flags that describe one direction of a link.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{Args, Command, FromArgMatches};
use freshwire_sim::{LinkConfig, Trace};

use crate::{text_file, units};

/// A policer lets this much of its rate pass at once, and at least a few full packets.
const POLICER_BURST: Duration = Duration::from_millis(50);
const MIN_POLICER_BURST_BYTES: usize = 4 * 1500;

// What is not given stays as the preset has it. A doc comment here would become the command's help.
#[derive(Clone, Debug, Args)]
pub(super) struct Settings {
    /// One-way delay, such as 20ms
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    delay: Option<Duration>,
    /// Spread each packet's delay evenly, this far either side of --delay
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    jitter: Option<Duration>,
    /// Let jitter reorder packets (--reorder=false keeps their order)
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    reorder: Option<bool>,
    /// Share of packets lost, such as 5%
    #[arg(long, value_name = "PERCENT", value_parser = units::share)]
    loss: Option<f64>,
    /// Gather that loss into bursts of this mean length
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    burst: Option<Duration>,
    /// Share of packets delivered twice
    #[arg(long, value_name = "PERCENT", value_parser = units::share)]
    duplicate: Option<f64>,
    /// Bottleneck, such as 2mbit, with IP and UDP headers counted (0: none)
    #[arg(long, value_parser = units::rate)]
    rate: Option<u64>,
    /// Bottleneck from a mahimahi trace: each line is a millisecond at which 1500 bytes may pass
    #[arg(long, value_name = "FILE", conflicts_with = "rate")]
    trace: Option<PathBuf>,
    /// Longest wait for the bottleneck, beyond which packets are dropped [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    buffer: Option<Duration>,
    /// Drop, and never queue, what exceeds this rate by more than 50 ms of it; 0 is no limit
    #[arg(long, value_name = "RATE", value_parser = units::rate)]
    police: Option<u64>,
    /// Lose everything for a while: 2s@10s is for 2 s, 10 s after the start; 2s@10s/30s comes back
    /// every 30 s. May be repeated
    #[arg(long, value_name = "LENGTH@START[/PERIOD]", value_parser = parse_blackout)]
    blackout: Vec<Blackout>,
}

#[derive(Clone, Copy, Debug)]
struct Blackout {
    length: Duration,
    start: Duration,
    period: Duration,
}

impl Settings {
    /// Reads `rate=2mbit,loss=1%`: the same flags, without their dashes.
    pub(super) fn from_list(list: &str) -> Result<Self, String> {
        let flags =
            list.split(',').map(|item| format!("--{}", item.trim().trim_start_matches('-')));
        let command = Command::new("link").no_binary_name(true).disable_help_flag(true);
        let matches = Self::augment_args(command).try_get_matches_from(flags);
        matches.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| {
            let message = error.to_string().replace("--", "");
            let cause = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
            format!("{cause}\n(write the link's flags without dashes, as in rate=2mbit,loss=1%)")
        })
    }

    fn apply(&self, mut link: LinkConfig) -> anyhow::Result<LinkConfig> {
        link = set(link, self.delay, LinkConfig::delay);
        link = set(link, self.jitter, LinkConfig::jitter);
        link = set(link, self.reorder, LinkConfig::reorder);
        link = set(link, self.loss, LinkConfig::loss);
        link = set(link, self.burst, LinkConfig::burst);
        link = set(link, self.duplicate, LinkConfig::duplicate);
        link = set(link, self.rate, LinkConfig::rate);
        link = set(link, self.read_trace()?, LinkConfig::trace);
        link = set(link, self.buffer, LinkConfig::buffer);
        link = set(link, self.police, police);
        for &Blackout { length, start, period } in &self.blackout {
            link = link.blackout_every(start, length, period);
        }
        Ok(link)
    }

    fn read_trace(&self) -> anyhow::Result<Option<Trace>> {
        let Some(path) = &self.trace else { return Ok(None) };
        let read = || anyhow::Ok(text_file::read(path)?.parse()?);
        read().map(Some).with_context(|| format!("cannot read the trace {}", path.display()))
    }
}

/// Lays `both` and then `one_way` over a preset's direction, and refuses what cannot be meant.
pub(super) fn combine(
    preset: LinkConfig,
    both: &Settings,
    one_way: &[Settings],
) -> anyhow::Result<LinkConfig> {
    let link = [both].into_iter().chain(one_way).try_fold(preset, |link, next| next.apply(link))?;
    ensure!(
        link.base_jitter() <= link.base_delay(),
        "a jitter of {:?} exceeds the delay of {:?}, and no packet can arrive before it is sent; \
         raise --delay or lower --jitter",
        link.base_jitter(),
        link.base_delay(),
    );
    Ok(link)
}

/// Refuses a flag that would do nothing on any of the directions that it was given for.
pub(super) fn check_effect(settings: &Settings, links: &[&LinkConfig]) -> anyhow::Result<()> {
    let all = |test: fn(&LinkConfig) -> bool| links.iter().all(|link| test(link));
    if settings.burst.is_some_and(|mean| !mean.is_zero()) && all(|link| link.loss_share() == 0.0) {
        bail!("--burst shapes the loss, but there is none; add --loss, such as --loss 5%");
    }
    if settings.reorder == Some(true) && all(|link| link.base_jitter().is_zero()) {
        bail!("--reorder lets jitter reorder packets, but there is none; add --jitter");
    }
    if settings.buffer.is_some() && all(|link| link.mean_rate().is_none()) {
        bail!(
            "--buffer is the queue before a bottleneck, but there is none; add --rate or --trace"
        );
    }
    Ok(())
}

fn set<T>(
    link: LinkConfig,
    value: Option<T>,
    setter: fn(LinkConfig, T) -> LinkConfig,
) -> LinkConfig {
    match value {
        Some(value) => setter(link, value),
        None => link,
    }
}

fn police(link: LinkConfig, rate: u64) -> LinkConfig {
    let burst_bytes = (rate as f64 / 8.0 * POLICER_BURST.as_secs_f64()) as usize;
    link.policer(rate, burst_bytes.max(MIN_POLICER_BURST_BYTES))
}

fn parse_blackout(text: &str) -> Result<Blackout, String> {
    let (length, timing) = text.split_once('@').ok_or("expected LENGTH@START, such as 2s@10s")?;
    let (start, period) = timing.split_once('/').unwrap_or((timing, "0"));
    let [length, start, period] = [length, start, period].map(units::duration);
    let blackout = Blackout { length: length?, start: start?, period: period? };
    if !blackout.period.is_zero() && blackout.period <= blackout.length {
        return Err("the period must be longer than the black-out, or it never ends".into());
    }
    Ok(blackout)
}
