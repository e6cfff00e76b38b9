//! What is at each path.

use std::io;

use super::http::{Request, Response};
use super::metrics;
use super::server::Site;
use super::socket::Socket;

const UNAVAILABLE: &str = "503 Service Unavailable";
const FORBIDDEN: &str = "403 Forbidden";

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
    } else {
        look_up(&request.path, site)
    };
    response.send(&mut socket, request.method != "HEAD")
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
        _ => Response::text("404 Not Found", "nothing is here; try /, /metrics or /health"),
    }
}
