//! The state modules that each Salt release ships, by the names that an SLS calls them.
//!
//! The lists are the files of `salt/states` in 3006.29, 3007.16 and 3008.4, each under its `__virtualname__`.

/// Nearly all of these are in the earlier releases too.
const IN_3008: &str = "\
    acl alias ansible apache apache_conf apache_module apache_site appx archive assistive at beacon blockdev \
    certutil chocolatey cloud cmd cron debconf disk dism dsc_resource environ etcd event file firewall firewalld git \
    gpg grains group highstate_doc host http idem ini ipset iptables keyboard keychain kmod lgpo lgpo_reg license \
    locale logrotate loop lvm macdefaults macpackage makeconf module mount netacl netconfig netntp netsnmp netusers \
    network nftables ntp pip pkg pkgbuild pkgng pkgrepo postgres_cluster postgres_database postgres_extension \
    postgres_group postgres_initdb postgres_language postgres_privileges postgres_schema postgres_tablespace \
    postgres_user powercfg process proxy pyenv quota rabbitmq_cluster rabbitmq_plugin rabbitmq_policy \
    rabbitmq_upstream rabbitmq_user rabbitmq_vhost raid reg salt salt_proxy saltutil schedule selinux service \
    shortcut ssh_auth ssh_known_hosts ssh_pki stateconf status sysctl sysfs syslog_ng system task test timezone tls \
    uptime user virtualenv win_dacl win_dns_client win_firewall win_iis win_path win_pki win_servermanager \
    win_smtp_server win_snmp winrepo wua wusa x509 xattr";

/// Most of these moved to Salt extensions.
const UNTIL_3007: &str = "\
    acme alternatives apt artifactory augeas aws_sqs bigip boto3_elasticache boto3_elasticsearch boto3_route53 \
    boto3_sns boto_apigateway boto_asg boto_cfn boto_cloudfront boto_cloudtrail boto_cloudwatch_alarm \
    boto_cloudwatch_event boto_cognitoidentity boto_datapipeline boto_dynamodb boto_ec2 boto_elasticache \
    boto_elasticsearch_domain boto_elb boto_elbv2 boto_iam boto_iam_role boto_iot boto_kinesis boto_kms boto_lambda \
    boto_lc boto_rds boto_route53 boto_s3 boto_s3_bucket boto_secgroup boto_sns boto_sqs boto_vpc bower btrfs \
    buildout cabal ceph chef chronos_job cimc cisconso composer consul cryptdev csf cyg ddns dellchassis \
    docker_container docker_image docker_network docker_volume drac dvs elasticsearch elasticsearch_index \
    elasticsearch_index_template eselect esxcluster esxdatacenter esxi esxvm ethtool gem github glance_image \
    glassfish glusterfs gnomedesktop grafana grafana4_dashboard grafana4_datasource grafana4_org grafana4_user \
    grafana_dashboard grafana_datasource heat helm hg icinga2 ifttt incron influxdb08_database influxdb08_user \
    influxdb_continuous_query influxdb_database influxdb_retention_policy influxdb_user infoblox_a infoblox_cname \
    infoblox_host_record infoblox_range ipmi jboss7 jenkins junos kapacitor kernelpkg keystone keystone_domain \
    keystone_endpoint keystone_group keystone_project keystone_role keystone_role_grant keystone_service \
    keystone_user keystore kubernetes layman ldap libcloud_dns libcloud_loadbalancer libcloud_storage logadm \
    lvs_server lvs_service lxc lxd lxd_container lxd_image lxd_profile marathon_app memcached moby_container \
    moby_image moby_network moby_volume modjk modjk_worker mongodb_database mongodb_user monit mssql_database \
    mssql_login mssql_role mssql_user msteams mysql_database mysql_grants mysql_query mysql_user napalm_yang \
    neutron_network neutron_secgroup neutron_secgroup_rule neutron_subnet nexus nfs_export npm nxos nxos_upgrade \
    openstack_config openvswitch_bridge openvswitch_db openvswitch_port opsgenie pagerduty \
    pagerduty_escalation_policy pagerduty_schedule pagerduty_service pagerduty_user panos pbm pcs pdbedit pecl \
    portage_config ports powerpath probes pushover pyrax_queues rbac rbenv rdp redis restconf rsync rvm \
    serverdensity_device slack smartos smtp snapper solrcloud splunk splunk_search sqlite3 statuspage supervisord \
    svn sysrc telemetry_alert testinfra tomcat trafficserver tuned vagrant vault vbox_guest victorops virt webutil \
    wordpress xml xmpp zabbix_action zabbix_host zabbix_hostgroup zabbix_mediatype zabbix_template zabbix_user \
    zabbix_usergroup zabbix_usermacro zabbix_valuemap zenoss zfs zk_concurrency zone zookeeper zpool";

/// These left one release earlier.
const UNTIL_3006: &str = "\
    azurearm_compute azurearm_dns azurearm_network azurearm_resource";

/// Whether the release with this major number ships `module`. One that it ships may still lack a library to load.
pub fn is_shipped(module: &str, release: u32) -> bool {
    let lists = [(IN_3008, u32::MAX), (UNTIL_3007, 3007), (UNTIL_3006, 3006)];
    lists.into_iter().any(|(names, last)| release <= last && names.split(' ').any(|name| name == module))
}

/// The release that moved most modules out.
pub const SLIM_RELEASE: u32 = 3008;

pub fn was_ever_shipped(module: &str) -> bool {
    is_shipped(module, 3006)
}
