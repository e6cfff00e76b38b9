//! As much HTTP/1.1 as the gateway needs: one request with no body on each connection.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest;

use super::socket::Socket;

pub(super) const UNAVAILABLE: &str = "503 Service Unavailable";

/// Browsers send every cookie of the host, whatever the port.
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
/// For the TLS handshake and the request together.
const REQUEST_TIME: Duration = Duration::from_secs(5);
const RESPONSE_TIME: Duration = Duration::from_secs(10);
/// RFC 6455, section 1.3.
const WEBSOCKET_GUID: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

/// The page can load its own files and reach its own gateway, and no text can become markup.
const SAFEGUARDS: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; \
    style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'\r\n\
    X-Content-Type-Options: nosniff\r\nReferrer-Policy: no-referrer\r\nCache-Control: no-store\r\n";

pub(super) struct Request {
    pub(super) method: String,
    /// Without its query.
    pub(super) path: String,
    headers: Vec<(String, String)>,
    /// What came behind the head.
    pub(super) rest: Vec<u8>,
}

pub(super) struct Response {
    status: &'static str,
    media_type: &'static str,
    header: &'static str,
    body: Cow<'static, str>,
}

impl Request {
    /// The inner error is the answer to a bad request.
    pub(super) fn read(socket: &mut Socket) -> io::Result<Result<Self, Response>> {
        let deadline = Instant::now() + REQUEST_TIME;
        let (mut buffer, mut filled) = (vec![0; MAX_HEAD_BYTES], 0);
        while filled < buffer.len() {
            match socket.by(deadline, |socket| socket.read(&mut buffer[filled..]))? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                bytes => filled += bytes,
            }
            match Self::parse(&buffer[..filled]) {
                Ok(Some(request)) => return Ok(Ok(request)),
                Ok(None) => {}
                Err(httparse::Error::TooManyHeaders) => break,
                Err(error) => {
                    let text =
                        format!("this is no HTTP request ({error}); try http:// for https://");
                    return Ok(Err(Response::text("400 Bad Request", text)));
                }
            }
        }
        let text = "a request holds at most 64 headers and 16 KiB; clear this host's cookies";
        Ok(Err(Response::text("431 Request Header Fields Too Large", text)))
    }

    fn parse(bytes: &[u8]) -> Result<Option<Self>, httparse::Error> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = head.parse(bytes)? else { return Ok(None) };
        let headers = head.headers.iter();
        Ok(Some(Self {
            method: head.method.unwrap_or_default().into(),
            path: head.path.and_then(|path| path.split('?').next()).unwrap_or_default().into(),
            headers: headers
                .map(|header| (header.name.into(), String::from_utf8_lossy(header.value).into()))
                .collect(),
            rest: bytes[length..].into(),
        }))
    }

    pub(super) fn header(&self, wanted: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| value.trim())
    }

    /// The answer that makes this connection a WebSocket, if it asks for that.
    pub(super) fn upgrade(&self) -> Option<String> {
        let is_upgrade = self.method == "GET"
            && self.header("upgrade")?.eq_ignore_ascii_case("websocket")
            && self.header("sec-websocket-version")? == "13";
        let key = format!("{}{WEBSOCKET_GUID}", self.header("sec-websocket-key")?);
        let proof = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, key.as_bytes());
        is_upgrade.then(|| {
            format!(
                "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
                 Sec-WebSocket-Accept: {}\r\n\r\n",
                BASE64_STANDARD.encode(proof)
            )
        })
    }
}

impl Response {
    pub(super) fn ok(media_type: &'static str, body: impl Into<Cow<'static, str>>) -> Self {
        Self { status: "200 OK", media_type, header: "", body: body.into() }
    }

    /// One line for a person.
    pub(super) fn text(status: &'static str, text: impl Into<String>) -> Self {
        Self { status, ..Self::ok("text/plain", text.into() + "\n") }
    }

    /// `header` ends with its line break.
    pub(super) fn with(self, header: &'static str) -> Self {
        Self { header, ..self }
    }

    pub(super) fn send(self, socket: &mut Socket, has_body: bool) -> io::Result<()> {
        send(socket, &self.into_text(has_body))?;
        socket.hang_up()
    }

    fn into_text(self, has_body: bool) -> String {
        let Self { status, media_type, header, body } = self;
        format!(
            "HTTP/1.1 {status}\r\nContent-Type: {media_type}; charset=utf-8\r\n\
             Content-Length: {}\r\nConnection: close\r\n{SAFEGUARDS}{header}\r\n{}",
            body.len(),
            if has_body { &body } else { "" }
        )
    }
}

/// The answer to a connection that there is no place for.
pub(super) fn busy() -> String {
    Response::text(UNAVAILABLE, "the gateway has too many connections; try later").into_text(true)
}

pub(super) fn send(socket: &mut Socket, response: &str) -> io::Result<()> {
    socket.send(response.as_bytes(), Instant::now() + RESPONSE_TIME)
}
