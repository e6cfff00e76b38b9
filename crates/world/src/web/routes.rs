//! What is at each path.

use std::io;

use super::http::{self, Request, Response, UNAVAILABLE};
use super::server::{Seat, Site};
use super::socket::Socket;
use super::{metrics, tab};

const FORBIDDEN: &str = "403 Forbidden";

macro_rules! files {
    ($($path:literal)*) => {
        &[$((concat!("/", $path), include_str!(concat!("../../web/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = files! {
    "freshwire.js"
    "module/commands.js" "module/connection.js" "module/error.js" "module/files.js"
    "module/holdings.js" "module/inbox.js" "module/map.js" "module/member.js" "module/outbox.js"
    "module/session.js" "module/wire.js"
    "page/index.html" "page/style.css" "page/icon.svg" "page/chat.js" "page/dom.js" "page/main.js"
    "page/controls.js" "page/floor.js" "page/panels.js" "page/plan.js" "page/walk.js"
};

pub(super) fn serve(mut socket: Socket, site: &Site) -> io::Result<()> {
    let request = match Request::read(&mut socket)? {
        Ok(request) => request,
        Err(response) => return response.send(&mut socket, true),
    };
    let host = request.header("host");
    let response = if site.is_private && host.is_some_and(|host| !site.origins.know(host)) {
        let text = "the gateway does not go by that name; use its address, or allow that origin";
        Response::text(FORBIDDEN, text)
    } else if !matches!(&*request.method, "GET" | "HEAD") {
        Response::text("405 Method Not Allowed", "use GET").with("Allow: GET, HEAD\r\n")
    } else if request.path == "/world" {
        match admit(&request, site) {
            Ok((upgrade, _seat)) => {
                http::send(&mut socket, &upgrade)?;
                return tab::serve(socket, request.rest, site);
            }
            Err(response) => response,
        }
    } else {
        look_up(&request.path, site)
    };
    response.send(&mut socket, request.method != "HEAD")
}

/// The answer that opens a WebSocket, and its place.
fn admit<'a>(request: &Request, site: &'a Site) -> Result<(String, Seat<'a>), Response> {
    let upgrade = request.upgrade().ok_or_else(|| {
        Response::text("426 Upgrade Required", "this is a WebSocket; use /freshwire.js")
            .with("Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n")
    })?;
    // Only a browser sends an origin, and only a browser can be made to connect by another's page.
    let host = request.header("host").unwrap_or_default();
    if let Some(origin) = request.header("origin")
        && !site.origins.admit(origin, host, site.tls.is_some())
    {
        tracing::info!(?origin, "a page was turned away; allow its origin if it is yours");
        return Err(Response::text(FORBIDDEN, "pages from that origin may not connect; allow it"));
    }
    let is_full = || Response::text(UNAVAILABLE, "the gateway has no room for a tab; try later");
    Ok((upgrade, site.take_seat().ok_or_else(is_full)?))
}

fn look_up(path: &str, site: &Site) -> Response {
    match path {
        "/metrics" => {
            let text = metrics::prometheus(&(site.stats)(), site.tabs());
            Response::ok("text/plain; version=0.0.4", text)
        }
        "/stats" => Response::ok("application/json", metrics::json(&(site.stats)())),
        "/health" if (site.stats)().is_isolated => Response::text(UNAVAILABLE, "isolated"),
        "/health" => Response::text("200 OK", "ok"),
        "/" => look_up("/page/index.html", site),
        _ => file(path).unwrap_or_else(|| {
            Response::text("404 Not Found", "nothing is here; try /, /metrics or /health")
        }),
    }
}

fn file(path: &str) -> Option<Response> {
    let (_, text) = FILES.iter().find(|(known, _)| *known == path)?;
    let media_type = match path.rsplit('.').next()? {
        "html" => "text/html",
        "css" => "text/css",
        "svg" => "image/svg+xml",
        _ => "text/javascript",
    };
    // They are no secret, and a page from elsewhere needs this to import the module.
    Some(Response::ok(media_type, *text).with("Access-Control-Allow-Origin: *\r\n"))
}
