//! Builds and tests wavelock.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use wavelock_build::{Kernels, Target};

#[derive(Parser)]
enum Task {
    /// Compile kernels to target/gpu/GFX/
    Build {
        #[arg(long, value_delimiter = ',', default_values_t = [Target::default()])]
        gfx: Vec<Target>,
        #[arg(long, default_value = "tests/kernels")]
        kernels: PathBuf,
        #[arg(long, value_delimiter = ',')]
        features: Vec<String>,
    },
}

fn main() -> anyhow::Result<()> {
    let Task::Build {
        gfx,
        kernels,
        features,
    } = Task::parse();
    let kernels = Kernels::new(kernels).features(features);
    for target in gfx {
        let code = kernels.build(&target)?;
        let dir = Path::new("target/gpu").join(target.to_string());
        fs::create_dir_all(&dir)?;
        let path = dir.join(code.file_name().unwrap_or_default());
        fs::copy(code, &path)?;
        println!("{}", path.display());
    }
    Ok(())
}
