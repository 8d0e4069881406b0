//! Grains, pillar and mine data of the size and variety that real minions report.

use fastrand::Rng;

use super::pack::Map;
use super::scenario::{Host, NEW_KERNEL, Quirk};
use crate::data;
use crate::salt::{Data, Grains};

pub const MASTER_NAME: &str = "salt.example.net";
pub const MASTER_VERSION: &str = "3007.16";

/// The kernels of each operating system.
pub const KERNELS: [[&str; 2]; 3] = [
    ["6.1.0-25-amd64", "6.1.0-26-amd64"],
    ["5.15.0-122-generic", "5.15.0-125-generic"],
    ["6.8.0-45-generic", "6.8.0-48-generic"],
];

const CPU_FLAGS: &str = "fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse \
    sse2 ss ht syscall nx pdpe1gb rdtscp lm constant_tsc rep_good nopl xtopology nonstop_tsc cpuid tsc_known_freq pni \
    pclmulqdq ssse3 fma cx16 pcid sse4_1 sse4_2 x2apic movbe popcnt aes xsave avx f16c rdrand hypervisor lahf_lm abm \
    3dnowprefetch ssbd ibrs ibpb stibp fsgsbase tsc_adjust bmi1 avx2 smep bmi2 erms invpcid avx512f avx512dq rdseed \
    adx smap clflushopt clwb avx512cd sha_ni avx512bw avx512vl xsaveopt xsavec xgetbv1 xsaves arat umip md_clear";

/// The grains that many minions share, encoded once.
pub struct Platforms {
    common: Map,
    systems: [Map; 3],
    /// Older than the master, the master's own, and newer.
    salts: [Map; 3],
}

impl Platforms {
    pub fn new(master: &str) -> Self {
        let mut common = Map::new();
        for (name, value) in [
            ("cpuarch", "x86_64"),
            ("cwd", "/"),
            ("domain", "example.net"),
            ("groupname", "root"),
            ("init", "systemd"),
            ("kernel", "Linux"),
            ("manufacturer", "QEMU"),
            ("master", master),
            ("os_family", "Debian"),
            ("osarch", "amd64"),
            ("package", "onedir"),
            ("path", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
            ("productname", "Standard PC (Q35 + ICH9, 2009)"),
            ("ps", "ps -efHww"),
            ("shell", "/bin/sh"),
            ("transport", "zeromq"),
            ("username", "root"),
            ("virtual", "kvm"),
            ("zmqversion", "4.3.4"),
        ] {
            common.text(name, value);
        }
        let dns = data!({"nameservers": ["10.20.255.2", "10.20.255.3"], "search": ["example.net"], "options": []});
        let locale = data!({"defaultlanguage": "en_US", "defaultencoding": "UTF-8", "timezone": "UTC"});
        common.put("cpu_flags", CPU_FLAGS.split(' ').collect::<Vec<_>>()).put("uid", 0).put("gid", 0);
        common.value("dns", dns.value()).value("locale_info", locale.value());
        common.put("disks", ["vda", "vdb"]).put("efi", false).put("num_gpus", 0).put("swap_total", 0);
        Self {
            common,
            systems: [
                system("Debian", "bookworm", "12", &[12]),
                system("Ubuntu", "jammy", "22.04", &[22, 4]),
                system("Ubuntu", "noble", "24.04", &[24, 4]),
            ],
            salts: [salt([3006, 29], [10, 19]), salt([3007, 16], [10, 19]), salt([3008, 4], [12, 11])],
        }
    }

    pub fn grains(&self, id: &str, host: &Host, rng: &mut Rng) -> Grains {
        let new_kernel = host.quirk == Some(Quirk::NewKernel);
        let system = if new_kernel { 0 } else { [0, 0, 0, 1, 1, 2][rng.usize(..6)] };
        let salt = if host.quirk == Some(Quirk::NewerThanMaster) { 2 } else { usize::from(rng.u8(..5) > 0) };
        let datacenter = ["ams1", "fra2", "iad1"][rng.usize(..3)];
        let cpus = [2, 4, 8, 16][rng.usize(..4)];
        let cpu = ["Intel Xeon Processor (Icelake)", "AMD EPYC-Milan Processor"][rng.usize(..2)];
        let machine = hex::encode(rng.u128(..).to_be_bytes());
        let part = |from: usize, to: usize| &machine[from..to];
        let address = host.address.as_str();
        let link_local = format!("fe80::5054:ff:fe{}:{}", part(0, 2), part(2, 6));
        let hardware = format!("52:54:00:{}:{}:{}", part(0, 2), part(2, 4), part(4, 6));

        let mut grains = Map::new();
        grains.text("id", id).text("host", id).text("nodename", id).text("localhost", id);
        grains.text("fqdn", &format!("{id}.{datacenter}.example.net")).text("role", host.role);
        grains.text("datacenter", datacenter).text("rack", &format!("r{:02}", rng.u8(1..=12)));
        grains.text("kernelrelease", if new_kernel { NEW_KERNEL } else { KERNELS[system][rng.usize(..2)] });
        grains.put("num_cpus", cpus).put("mem_total", cpus * 3934).text("cpu_model", cpu);
        grains.put("ipv4", [address, "127.0.0.1"]).put("ipv6", ["::1", &link_local]).put("fqdn_ip4", [address]);
        grains.map("ip4_interfaces", Map::new().put("lo", ["127.0.0.1"]).put("eth0", [address]));
        grains.map("hwaddr_interfaces", Map::new().text("lo", "00:00:00:00:00:00").text("eth0", &hardware));
        grains.text("uuid", &[part(0, 8), part(8, 12), part(12, 16), part(16, 20), part(20, 32)].join("-"));
        grains.text("machine_id", &machine).put("server_id", rng.u32(..1 << 31)).put("pid", rng.u32(400..1900));
        grains.extend(&self.systems[system]).extend(&self.salts[salt]).extend(&self.common);
        Grains::new(grains.data().value())
    }
}

fn system(os: &str, codename: &str, release: &str, numbers: &[u8]) -> Map {
    let mut map = Map::new();
    map.text("os", os).text("osfullname", os).text("osfinger", &format!("{os}-{release}"));
    map.text("oscodename", codename).text("osrelease", release).put("osmajorrelease", numbers.first());
    map.put("osrelease_info", numbers).text("lsb_distrib_id", os).text("lsb_distrib_codename", codename);
    map
}

fn salt(version: [u16; 2], python: [u8; 2]) -> Map {
    let lib = format!("/opt/saltstack/salt/lib/python3.{}", python[0]);
    let mut map = Map::new();
    map.text("saltversion", &format!("{}.{}", version[0], version[1])).put("saltversioninfo", version);
    map.put("pythonversion", (3, python[0], python[1], "final", 0));
    map.text("pythonexecutable", &format!("/opt/saltstack/salt/bin/python3.{}", python[0]));
    map.text("saltpath", &format!("{lib}/site-packages/salt"));
    map.put("pythonpath", ["", "/lib-dynload", "/site-packages"].map(|end| format!("{lib}{end}")));
    map
}

pub fn pillar(host: &Host, rng: &mut Rng) -> Grains {
    let password = hex::encode(rng.u64(..).to_be_bytes());
    let mut own = Map::new();
    let (name, own) = match host.role {
        "web" => ("nginx", own.put("worker_connections", 4096)),
        "db" => ("postgres", own.put("max_connections", 400).text("replication_password", &password)),
        "cache" if host.quirk == Some(Quirk::MissingPillar) => ("redis", own.text("password", &password)),
        "cache" => ("redis", own.text("password", &password).text("maxmemory", "6gb")),
        "lb" => ("haproxy", own.put("maxconn", 20_000).text("stats_password", &password)),
        _ => ("app", own.text("release", "4.18.2").text("db_password", &password)),
    };
    let mut pillar = Map::new();
    pillar.text("environment", "production").put("ntp_servers", ["ntp1.example.net", "ntp2.example.net"]);
    let mut mine_functions = Map::new();
    mine_functions.put("network.ip_addrs", ["eth0"]);
    match host.quirk {
        Some(Quirk::IgnoredInterval) => _ = pillar.put("mine_interval", 5),
        Some(Quirk::EmptyMine) => _ = mine_functions.put("nginx.version", [(); 0]),
        Some(Quirk::BrokenPillar) => {
            pillar.put("_errors", ["Rendering SLS 'vault' failed. Please see master log for details."]);
        }
        _ => {}
    }
    pillar.map("mine_functions", &mine_functions).map(name, own);
    Grains::new(pillar.data().value())
}

pub fn mine(host: &Host) -> Data {
    Map::new().put("network.ip_addrs", [&host.address]).data()
}
