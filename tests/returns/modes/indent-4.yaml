local:
    file_|-dirs_|-/srv/site/logs_|-directory:
        __id__: dirs
        __run_num__: 0
        __sls__: app
        changes:
            /srv/site/logs:
                directory: new
        comment: ''
        duration: 6.683
        name: /srv/site/logs
        result: true
        start_time: '08:37:18.280849'
    file_|-dirs_|-/srv/site/none/deep_|-directory:
        __id__: dirs
        __run_num__: 2
        __sls__: app
        changes:
            /srv/site/none/deep:
                directory: new
        comment: No directory to create /srv/site/none/deep in
        duration: 1.044
        name: /srv/site/none/deep
        result: false
        start_time: '08:37:18.288898'
    file_|-dirs_|-/srv/site/spool_|-directory:
        __id__: dirs
        __run_num__: 1
        __sls__: app
        changes:
            /srv/site/spool:
                directory: new
        comment: ''
        duration: 1.126
        name: /srv/site/spool
        result: true
        start_time: '08:37:18.287669'
