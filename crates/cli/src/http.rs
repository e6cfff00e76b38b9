//! The HTTP side of `hub` and `relay`: the page, metrics and health.

use std::path::PathBuf;

use anyhow::Result;
use freshwire_world::Running;
use freshwire_world::web::Gateway;

use crate::text_file::read_pem;

#[derive(clap::Args)]
#[command(next_help_heading = "Browsers, metrics and health")]
pub(crate) struct HttpFlags {
    /// Serve the page, /metrics and /health on this TCP address, and print the page's address
    #[arg(long, value_name = "ADDR:PORT")]
    http: Option<String>,

    /// Also let pages from this origin connect, or with * all pages; may be repeated
    #[arg(long, value_name = "URL", requires = "http")]
    http_origin: Vec<String>,

    /// Serve HTTPS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires_all = ["http", "http_private_key"])]
    http_certificate: Option<PathBuf>,

    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "http_certificate")]
    http_private_key: Option<PathBuf>,

    /// The tabs that may be connected [default: 512]
    #[arg(long, value_name = "COUNT", requires = "http")]
    http_max_tabs: Option<usize>,
}

impl HttpFlags {
    pub(crate) fn bind(&self, server: &Running) -> Result<Option<Gateway>> {
        let Some(address) = &self.http else { return Ok(None) };
        // By its name, tabs reach the server whatever address or certificate its ticket has.
        let mut builder =
            Gateway::builder(server.ticket().name(), server.stats_source()).address(address);
        builder = self.http_origin.iter().fold(builder, |all, origin| all.allow_origin(origin));
        if let Some(tabs) = self.http_max_tabs {
            builder = builder.max_tabs(tabs);
        }
        if let (Some(chain), Some(key)) = (&self.http_certificate, &self.http_private_key) {
            builder = builder.certificate(read_pem(chain)?, read_pem(key)?);
        }
        Ok(Some(builder.bind()?))
    }
}
