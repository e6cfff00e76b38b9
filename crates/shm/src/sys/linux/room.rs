//! How much memory is left for this process.

use std::fs::read_to_string;
use std::path::Path;

/// How many more bytes this process can have, if the system says: the least that the host and each
/// enclosing control group allow. Linux does not refuse an allocation beyond it, but kills.
pub fn available_memory() -> Option<u64> {
    let host = read_field(Path::new("/proc/meminfo"), "MemAvailable:").map(|kib| kib << 10);
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    groups.lines().filter_map(room_in_groups).chain(host).min()
}

/// For one line of `/proc/self/cgroup`, of either version.
fn room_in_groups(line: &str) -> Option<u64> {
    let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
    let (root, limit, usage, cache) = match controllers {
        "" => ("/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
        "memory" => (
            "/sys/fs/cgroup/memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
        _ => return None,
    };
    let room = |group: &Path| {
        let folder = Path::new(root).join(group);
        let number = |name| read_to_string(folder.join(name)).ok()?.trim().parse::<u64>().ok();
        let (limit, usage) = (number(limit)?, number(usage)?);
        let reclaimable = read_field(&folder.join("memory.stat"), cache).unwrap_or(0);
        Some(limit.saturating_sub(usage.saturating_sub(reclaimable)))
    };
    Path::new(group).ancestors().filter_map(room).min()
}

/// The number after `name` in a file of one name and number a line.
fn read_field(file: &Path, name: &str) -> Option<u64> {
    let text = read_to_string(file).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
    rest.split_whitespace().next()?.parse().ok()
}
