//! The flags with which `hub` reaches NATS.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use freshwire_world::Backbone;

use crate::text_file;

#[derive(clap::Args)]
#[command(next_help_heading = "One world on several hubs")]
pub(crate) struct BackboneFlags {
    /// NATS servers, as nats://[USER:PASSWORD@]HOST or tls://..., with commas between them; @FILE
    /// reads them from a file, which keeps a password out of the process list
    #[arg(long, value_name = "URLS")]
    backbone: Option<String>,

    /// Keeps worlds apart that share those servers [default: main]
    #[arg(long, value_name = "NAME", requires = "backbone")]
    backbone_world: Option<String>,

    /// Log in with this .creds file
    #[arg(long, value_name = "FILE", requires = "backbone")]
    backbone_credentials: Option<PathBuf>,

    /// Log in with the NKey seed in this file
    #[arg(
        long,
        value_name = "FILE",
        requires = "backbone",
        conflicts_with = "backbone_credentials"
    )]
    backbone_nkey: Option<PathBuf>,

    /// Require TLS, and trust these PEM certificates in place of the system's
    #[arg(long, value_name = "FILE", requires = "backbone")]
    backbone_authorities: Option<PathBuf>,

    /// Require TLS, and present this PEM certificate
    #[arg(long, value_name = "FILE", requires_all = ["backbone", "backbone_private_key"])]
    backbone_certificate: Option<PathBuf>,

    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "backbone_certificate")]
    backbone_private_key: Option<PathBuf>,

    /// Begin with the TLS handshake, for servers that are set to handshake_first
    #[arg(long, requires = "backbone")]
    backbone_tls_first: bool,
}

impl BackboneFlags {
    pub(crate) fn backbone(&self) -> Result<Option<Backbone>> {
        let Some(urls) = &self.backbone else { return Ok(None) };
        let urls = urls.strip_prefix('@').map_or_else(|| Ok(urls.clone()), read_urls)?;
        let mut backbone = self.backbone_world.iter().fold(Backbone::new(urls), Backbone::world);
        backbone = self.backbone_credentials.iter().fold(backbone, Backbone::credentials_file);
        backbone = self.backbone_nkey.iter().fold(backbone, Backbone::nkey_file);
        backbone = self.backbone_authorities.iter().fold(backbone, Backbone::authorities_file);
        if let (Some(certificate), Some(key)) =
            (&self.backbone_certificate, &self.backbone_private_key)
        {
            backbone = backbone.client_certificate(certificate, key);
        }
        Ok(Some(backbone.tls_first(self.backbone_tls_first)))
    }
}

/// The file may also have one on each line.
fn read_urls(file: &str) -> Result<String> {
    let text = text_file::read(Path::new(file))
        .with_context(|| format!("cannot read {file}, for --backbone"))?;
    let lines = text_file::entries(&text).map(|line| line.trim_end_matches(','));
    let urls = lines.collect::<Vec<_>>().join(",");
    ensure!(!urls.is_empty(), "{file} is empty; put the URL of a NATS server in it");
    Ok(urls)
}
