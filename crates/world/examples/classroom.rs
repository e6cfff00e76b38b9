//! A classroom whose hub takes part: it checks a password, keeps the chat civil, and lends its one
//! robot to one pupil at a time. Ada sits behind a relay, and Bob is at the hub.

use std::error::Error;
use std::time::Duration;

use freshwire::{Answer, Command};
use freshwire_world::{
    Audience, Event, Hooks, Hub, Invitation, Login, Map, Member, Relay, Update, World,
};

const MAP: &str = r#"
[[room]]
name = "classroom"
min = [0, 0, 0]
max = [10, 3, 8]
"#;
const PASSWORD: &str = "chalk";
const TIMEOUT: Duration = Duration::from_secs(10);

struct Teacher;

impl Hooks for Teacher {
    fn check_login(&mut self, _: &World, login: &Login) -> Result<(), String> {
        let is_right = login.credential() == PASSWORD.as_bytes();
        if is_right { Ok(()) } else { Err("that is not today's password".into()) }
    }

    fn vetted_topics(&self) -> Vec<String> {
        vec!["chat".into()]
    }

    fn vet(&mut self, _: &World, event: &Event) -> Result<(), String> {
        let is_shouted = !event.data().iter().any(u8::is_ascii_lowercase);
        if is_shouted { Err("no shouting in class".into()) } else { Ok(()) }
    }

    fn command(&mut self, world: &mut World, pupil: &str, command: Command) {
        let answer = match world.object("robot").and_then(|robot| robot.owner()) {
            Some(driver) => Err(format!("{driver} has the robot")),
            None => world.hand_over("robot", Some(pupil)).map_err(|error| error.to_string()),
        };
        // This fails only if the pupil no longer waits.
        let _ = match answer {
            Ok(()) => command.try_reply("it is yours"),
            Err(why) => command.try_reply(Answer::error(&why)),
        };
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut hub = Hub::builder(MAP.parse::<Map>()?).hooks(Teacher).bind()?;
    hub.world().put("robot", [5.0, 0.0, 4.0], "parked")?;
    let hub = hub.spawn()?;
    let relay = Relay::builder(hub.ticket()).name("annex").bind()?.spawn()?;

    // Relays and pupils are usually on other hosts.
    let lesson = Invitation::new(Duration::from_secs(3600));
    let (at_hub, at_annex) = (lesson.issue(hub.ticket())?, lesson.issue(relay.ticket())?);
    let ada = Member::builder(&at_annex, "ada").credential(PASSWORD).join()?;
    let bob = Member::builder(&at_hub, "bob").credential(PASSWORD).join()?;
    if let Err(why) = Member::join(&at_annex, "eve") {
        println!("eve is turned away: {why}");
    }

    ada.send(Audience::Everyone, "chat", "ME FIRST")?;
    if let Update::Refused(why) = next(&ada, |update| matches!(update, Update::Refused(_)))? {
        println!("ada is told: {why}");
    }

    for pupil in [&ada, &bob] {
        match pupil.command(None, "may I drive?", TIMEOUT)?.wait() {
            Ok(reply) => println!("{}: {}", pupil.name(), String::from_utf8_lossy(reply.data())),
            Err(why) => println!("{}: {why}", pupil.name()),
        }
    }

    next(&ada, |update| matches!(update, Update::Granted(_)))?;
    for step in 1..=4 {
        ada.put("robot", [5.0 + step as f32, 0.0, 4.0], "driving")?;
    }
    ada.send(Audience::Everyone, "chat", "look where it is")?;
    next(&bob, |update| matches!(update, Update::Event(_)))?;
    let robot = bob.object("robot").ok_or("the robot is out of view")?;
    println!("at ada's word, bob sees the robot at {:?}", robot.position());
    Ok(())
}

/// Receives up to the next update that is wanted.
fn next(member: &Member, is_wanted: fn(&Update) -> bool) -> Result<Update, Box<dyn Error>> {
    loop {
        let update = member.recv_timeout(TIMEOUT)?.ok_or("nothing came")?;
        if is_wanted(&update) {
            return Ok(update);
        }
    }
}
