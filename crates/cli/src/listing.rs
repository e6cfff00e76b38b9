//! Compares the program's commands and flags with their committed listing.

use std::{env, fs};

use clap::{Arg, ArgAction, Command, CommandFactory};

const LISTING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../api/cli.txt");

fn list_command(command: &Command, parent: &str, lines: &mut Vec<String>) {
    let name = format!("{parent}{}", command.get_name());
    let aliases: String = command.get_all_aliases().map(|alias| format!(" | {alias}")).collect();
    lines.push(format!("{name}{aliases}"));

    let shown = command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help");
    let mut arguments: Vec<_> = shown.collect();
    // Positional arguments come first, and keep their order.
    arguments.sort_by_key(|argument| argument.get_long());
    lines.extend(arguments.into_iter().map(|it| format!("    {}", describe(it, command))));

    let shown = command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help");
    let mut subcommands: Vec<_> = shown.collect();
    subcommands.sort_by_key(|subcommand| subcommand.get_name());
    for subcommand in subcommands {
        list_command(subcommand, &format!("{name} "), lines);
    }
}

fn describe(argument: &Arg, command: &Command) -> String {
    let action = argument.get_action();
    let choices = argument.get_possible_values();
    let defaults = argument.get_default_values().iter().map(|value| value.to_string_lossy().into());
    let shorts = argument.get_short().into_iter().map(|short| format!("-{short}"));
    let aliases = argument.get_all_aliases().into_iter().flatten().map(|it| format!("--{it}"));
    let conflicts = command.get_arg_conflicts_with(argument).into_iter().map(|other| {
        other.get_long().map_or_else(|| other.to_string(), |long| format!("--{long}"))
    });

    let mut text = argument.to_string();
    let mut note = |label: &str, values: Vec<String>| {
        if !values.is_empty() {
            text += &format!("  [{label}: {}]", values.join(", "));
        }
    };
    note("also", shorts.chain(aliases).collect());
    if action.takes_values() {
        note("one of", choices.iter().map(|choice| choice.get_name().into()).collect());
        note("default", defaults.collect());
    }
    note("not with", conflicts.collect());
    if argument.is_required_set() {
        text += "  [required]";
    }
    if matches!(action, ArgAction::Append) {
        text += "  [repeats]";
    }
    text
}

#[test]
fn the_flags_are_as_listed() {
    let mut program = crate::Cli::command();
    program.build();
    let mut lines = Vec::new();
    list_command(&program, "", &mut lines);
    let today = lines.join("\n") + "\n";
    if env::var_os("UPDATE_FLAGS").is_some() {
        fs::write(LISTING, &today).unwrap();
    }

    let listed = fs::read_to_string(LISTING).unwrap();
    let first_change = listed.lines().zip(today.lines()).find(|(listed, today)| listed != today);
    assert!(
        listed == today,
        "the flags differ from api/cli.txt, first at {first_change:?}. \
         If docs/compatibility.md allows that, run `scripts/api --update`"
    );
}
