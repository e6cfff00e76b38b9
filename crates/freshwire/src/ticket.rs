//! Tickets: where a service is, how to know it, and the proof that one may use it.

mod address;

use std::fmt::{self, Write};
use std::io::{self, Write as _};
use std::path::Path;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use freshwire_proto::MAX_NAME_BYTES;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use thiserror::Error;

pub(crate) use self::address::Address;

const SCHEME: &str = "freshwire://";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
pub(crate) const MAX_ADDRESSES: usize = 16;
/// With a name and a type of the greatest length, this still fits the first packet.
const MAX_TOKEN_BYTES: usize = 512;

/// The SHA-256 hash of a listener's public key.
pub(crate) type Pin = [u8; 32];

/// All that a client needs to reach a service: `freshwire://HOST[:PORT]/NAME?pin=…&token=…`.
///
/// Get one from a listener, and pass it on as text. Whoever has the text gets in, so treat it as
/// a password. `Display` gives the whole text; `Debug` hides the token.
///
/// ```
/// let ticket: freshwire::Ticket = " freshwire://robot.example:7400/arm?token=secret\n".parse()?;
/// assert_eq!(ticket.name(), "arm");
/// assert!(!format!("{ticket:?}").contains("secret"));
/// # Ok::<(), freshwire::TicketError>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Ticket {
    addresses: Vec<Address>,
    name: String,
    pin: Option<Pin>,
    token: Option<String>,
    /// The address is a proxy or a tunnel, which the local path would bypass.
    network_only: bool,
}

/// Why a text is no ticket. It never quotes the token.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum TicketError {
    /// It does not begin as a ticket does.
    #[error("a ticket begins with {SCHEME}; copy the whole line that the listener printed")]
    NotATicket,
    /// There is white space in the middle of it.
    #[error("the ticket has a space or a line break inside it; copy it again as one line")]
    Broken,
    /// An address is malformed.
    #[error("an address is malformed; write it as HOST, HOST:PORT or [IPV6]:PORT")]
    Address,
    /// It lists too many addresses.
    #[error("a ticket lists at most {MAX_ADDRESSES} addresses; remove some")]
    TooManyAddresses,
    /// The service's name is missing or malformed.
    #[error("the ticket needs a name of 1 to {MAX_NAME_BYTES} bytes after the host; copy it again")]
    Name,
    /// The pin is malformed.
    #[error("the ticket's pin is cut short or mistyped; copy the ticket again")]
    Pin,
    /// The token is malformed.
    #[error("a token must be text of 1 to {MAX_TOKEN_BYTES} bytes; copy the ticket again")]
    Token,
    /// A field that can have one value has two.
    #[error("the ticket has two values for `{0}`; copy it again, once")]
    Repeated(&'static str),
    /// It is of a later version than this build knows.
    #[error("the ticket is from a later version of Freshwire; upgrade this program")]
    Version,
}

impl Ticket {
    pub(crate) fn new(
        name: &str,
        addresses: Vec<Address>,
        pin: Option<Pin>,
        token: Option<String>,
    ) -> Self {
        Self { addresses, name: name.to_owned(), pin, token, network_only: false }
    }

    /// The ticket of a service that listens on this host only: `freshwire:///NAME`.
    pub(crate) fn local(name: &str) -> Self {
        Self::new(name, Vec::new(), None, None)
    }

    /// Whether `text` is meant as a ticket, well-formed or not, rather than as a service's name.
    pub(crate) fn is_meant_by(text: &str) -> bool {
        strip_scheme(trim(text)).is_some()
    }

    /// The service's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The port of the first address, if it states one.
    pub fn port(&self) -> Option<u16> {
        self.addresses.first()?.port
    }

    /// The addresses to try, each as `HOST` or `HOST:PORT`. None if the service is local only.
    pub fn addresses(&self) -> impl Iterator<Item = String> {
        self.addresses.iter().map(Address::to_string)
    }

    /// The same service, reached at `address` alone: through a proxy or a tunnel, say. Such
    /// a ticket takes the network path even when the service is on this host.
    ///
    /// # Errors
    /// If `address` is not `HOST`, `HOST:PORT` or `[IPV6]:PORT`.
    pub fn via(&self, address: impl fmt::Display) -> Result<Self, TicketError> {
        Ok(Self {
            addresses: vec![address.to_string().parse()?],
            network_only: true,
            ..self.clone()
        })
    }

    /// The same service with another token, for a listener that checks tokens itself.
    ///
    /// # Errors
    /// If `token` is empty or longer than 512 bytes.
    pub fn with_token(&self, token: &str) -> Result<Self, TicketError> {
        Ok(Self { token: Some(check_token(token.to_owned())?), ..self.clone() })
    }

    /// Writes it to a file as one line. The file appears whole, and only this user can read it.
    ///
    /// # Errors
    /// If the folder cannot be written to, or something other than a plain file is at `path`.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let failure = |kind, why: &dyn fmt::Display| {
            let path = path.display();
            io::Error::new(
                kind,
                format!("cannot save the ticket as {path}: {why}; try another path"),
            )
        };
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return Err(failure(io::ErrorKind::InvalidInput, &"it is no plain file"));
        }
        let replace = || -> io::Result<()> {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            let mut file = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
            writeln!(file, "{self}")?;
            Ok(file.persist(path).map(drop)?)
        };
        // The system's own words would name the temporary file.
        replace().map_err(|error| failure(error.kind(), &error.kind()))
    }

    pub(crate) fn has_address(&self) -> bool {
        !self.addresses.is_empty()
    }

    /// Whether the service may be on this host, judged without asking DNS.
    pub(crate) fn names_this_host(&self) -> bool {
        !self.has_address()
            || (!self.network_only && self.addresses.iter().any(crate::net::is_this_host))
    }

    pub(crate) fn hosts(&self) -> &[Address] {
        &self.addresses
    }

    pub(crate) fn pin(&self) -> Option<&Pin> {
        self.pin.as_ref()
    }

    /// The secret that gets its holder in, if it has one. Keep it out of logs.
    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    /// Empty if it has none.
    pub(crate) fn token_bytes(&self) -> &[u8] {
        self.token.as_deref().unwrap_or_default().as_bytes()
    }

    fn read_field(&mut self, field: &str) -> Result<(), TicketError> {
        let (key, value) = field.split_once('=').unwrap_or((field, ""));
        match key {
            "pin" => set_once(&mut self.pin, "pin", parse_pin(value).ok_or(TicketError::Pin)?),
            "token" => {
                let token = check_token(unescape(value).ok_or(TicketError::Token)?)?;
                set_once(&mut self.token, "token", token)
            }
            "alt" if self.addresses.len() == MAX_ADDRESSES => Err(TicketError::TooManyAddresses),
            "alt" => {
                self.addresses.push(unescape(value).ok_or(TicketError::Address)?.parse()?);
                Ok(())
            }
            "path" => {
                self.network_only = value == "network";
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, token: Option<&str>) -> fmt::Result {
        f.write_str(SCHEME)?;
        if let Some(first) = self.addresses.first() {
            write!(f, "{first}")?;
        }
        write!(f, "/{}", utf8_percent_encode(&self.name, ESCAPED))?;
        let pin = self.pin.map(|pin| ("pin", BASE64_URL_SAFE_NO_PAD.encode(pin)));
        let token = token.map(|token| ("token", utf8_percent_encode(token, ESCAPED).to_string()));
        // Fields are unescaped when they are read, and an IPv6 zone may look like an escape.
        let others = self.addresses().skip(1).map(|address| ("alt", address.replace('%', "%25")));
        let path = self.network_only.then(|| ("path", "network".to_owned()));
        let fields = pin.into_iter().chain(token).chain(others).chain(path);
        for (index, (key, value)) in fields.enumerate() {
            f.write_char(if index == 0 { '?' } else { '&' })?;
            write!(f, "{key}={value}")?;
        }
        Ok(())
    }
}

impl FromStr for Ticket {
    type Err = TicketError;

    fn from_str(text: &str) -> Result<Self, TicketError> {
        let rest = strip_scheme(trim(text)).ok_or(TicketError::NotATicket)?;
        if rest.contains(char::is_whitespace) {
            return Err(TicketError::Broken);
        }
        let (place, fields) = rest.split_once('?').unwrap_or((rest, ""));
        if fields.split('&').any(|field| field.strip_prefix("v=").is_some_and(|v| v != "1")) {
            return Err(TicketError::Version);
        }
        let (address, name) = place.split_once('/').ok_or(TicketError::Name)?;
        let name = unescape(name).filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));
        let mut ticket = Self::local(&name.ok_or(TicketError::Name)?);
        if !address.is_empty() {
            ticket.addresses.push(address.parse()?);
        }
        fields.split('&').try_for_each(|field| ticket.read_field(field))?;
        Ok(ticket)
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, self.token.as_deref())
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, self.token.as_ref().map(|_| "..."))
    }
}

/// Editors on Windows begin a file with a byte-order mark.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

fn strip_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then_some(rest)
}

fn unescape(text: &str) -> Option<String> {
    Some(percent_decode_str(text).decode_utf8().ok()?.into_owned())
}

fn parse_pin(text: &str) -> Option<Pin> {
    BASE64_URL_SAFE_NO_PAD.decode(text).ok()?.try_into().ok()
}

fn check_token(token: String) -> Result<String, TicketError> {
    (1..=MAX_TOKEN_BYTES).contains(&token.len()).then_some(token).ok_or(TicketError::Token)
}

fn set_once<T>(slot: &mut Option<T>, key: &'static str, value: T) -> Result<(), TicketError> {
    slot.replace(value).map_or(Ok(()), |_| Err(TicketError::Repeated(key)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIN: &str = "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE";

    #[test]
    fn the_text_form_is_fixed() {
        let addresses = ["[::1]:7", "robot.example"].map(|text| text.parse().unwrap());
        let ticket = Ticket::new("left arm/1", addresses.into(), Some([1; 32]), Some("a&b".into()));
        let text =
            format!("freshwire://[::1]:7/left%20arm%2F1?pin={PIN}&token=a%26b&alt=robot.example");
        assert_eq!(ticket.to_string(), text);
        assert_eq!(text.parse(), Ok(ticket));
        assert_eq!("freshwire:///arm".parse(), Ok(Ticket::local("arm")));
    }

    #[test]
    fn link_local_addresses_keep_zones_that_look_like_escapes() {
        let addresses = ["[fe80::1%12]:7", "[fe80::2%12]:7", "[fe80::3%ab0]", "[fe80::4%25]"];
        let ticket = Ticket::new("arm", addresses.map(|it| it.parse().unwrap()).into(), None, None);
        assert_eq!(ticket.to_string().parse(), Ok(ticket));
    }

    #[test]
    fn surrounding_space_and_unknown_fields_are_ignored() {
        let clean: Ticket = format!("freshwire://h:1/arm?pin={PIN}&token=t").parse().unwrap();
        let saved = format!("\u{feff} Freshwire://h:1/arm?relay=x&pin={PIN}&flag&token=t&\r\n");
        assert_eq!(saved.parse(), Ok(clean));
    }

    #[test]
    fn each_fault_is_named() {
        for (text, fault) in [
            ("arm", TicketError::NotATicket),
            ("freshwire://h:1/arm?token=ab\ncd", TicketError::Broken),
            ("freshwire://h:0/arm", TicketError::Address),
            ("freshwire://h:65536/arm", TicketError::Address),
            ("freshwire://[::1/arm", TicketError::Address),
            ("freshwire://h/arm?alt=:5", TicketError::Address),
            ("freshwire://h:1", TicketError::Name),
            ("freshwire://h:1/?token=t", TicketError::Name),
            ("freshwire://h:1/arm?pin=AQEB", TicketError::Pin),
            ("freshwire://h:1/arm?token=", TicketError::Token),
            ("freshwire://h:1/arm?token=a&token=b", TicketError::Repeated("token")),
        ] {
            assert_eq!(text.parse::<Ticket>(), Err(fault), "{text}");
        }
    }

    #[test]
    fn a_ticket_through_a_proxy_on_this_host_does_not_bypass_it() {
        let direct: Ticket = "freshwire://127.0.0.1:1/arm".parse().unwrap();
        let proxied: Ticket = direct.via("127.0.0.1:2").unwrap().to_string().parse().unwrap();
        assert!(direct.names_this_host() && !proxied.names_this_host());
    }

    #[test]
    fn debug_output_hides_the_token() {
        let ticket: Ticket = "freshwire://h:1/arm?token=secret".parse().unwrap();
        assert_eq!(format!("{ticket:?}"), "freshwire://h:1/arm?token=...");
    }
}
