module github.com/runnel-go/runnel

go 1.26.0

require golang.org/x/tools v0.53.0

require (
	golang.org/x/mod v0.43.0
	golang.org/x/sync v0.25.0 // indirect
)

require github.com/clipperhouse/displaywidth v0.10.0

require github.com/olekukonko/tablewriter v1.1.5

require golang.org/x/text v0.45.0

require github.com/cespare/xxhash/v2 v2.3.0 // indirect

require github.com/clipperhouse/uax29/v2 v2.6.0 // indirect

require github.com/fatih/color v1.18.0 // indirect

require github.com/mattn/go-colorable v0.1.14 // indirect

require github.com/mattn/go-isatty v0.0.20 // indirect

require github.com/mattn/go-runewidth v0.0.19 // indirect

require github.com/olekukonko/cat v0.0.0-20250911104152-50322a0618f6 // indirect

require github.com/olekukonko/errors v1.2.0 // indirect

require github.com/olekukonko/ll v0.1.6 // indirect

require (
	github.com/go-zeromq/goczmq/v4 v4.2.2 // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/pierrec/lz4/v4 v4.1.34 // indirect
	golang.org/x/crypto v0.51.0 // indirect
)

require (
	github.com/chzyer/readline v1.5.1
	github.com/creack/pty v1.1.24
	github.com/go-json-experiment/json v1.27.2
	github.com/go-zeromq/zmq4 v0.17.0
	github.com/gofrs/flock v0.13.2
	github.com/hinshun/vt10x v0.0.0-20220301184237-5011da428d02
	github.com/traefik/yaegi v0.16.3
	github.com/twmb/franz-go v1.22.5
	github.com/twmb/franz-go/pkg/kadm v1.18.0
	github.com/twmb/franz-go/pkg/kfake v0.0.0-20260918054303-01f206a7e32c
	github.com/twmb/franz-go/pkg/kmsg v1.15.3
	go.uber.org/goleak v1.3.0
	golang.org/x/sys v0.51.0
)
