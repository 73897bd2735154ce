package engine

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/remote"
)

// CreateRemoteEnvironment returns a new environment that runs jobs on the Apache
// Flink 2.x cluster whose REST endpoint, that of its web UI, is at host and port.
//
// Functions then run in worker processes. Those of a session get a snapshot of its
// variables. Those of a compiled program are the program itself, which runs again
// with the same arguments as far as the call that started the job.
func CreateRemoteEnvironment(host string, port int) *Environment {
	return remoteEnvironment(net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(port)), newCall("CreateRemoteEnvironment").reject)
}

func remoteEnvironment(address string, refuse func(error) error) *Environment {
	e := CreateLocalEnvironment()
	e.cluster = address
	if err := flink.CheckAddress(address); err != nil {
		e.misplaced = refuse(err)
	}
	return e
}

// Cluster returns the "host:port" of the cluster that runs the environment's jobs,
// or "" if this process does.
func (e *Environment) Cluster() string { return e.cluster }

func (e *Environment) submit(c *call, name string, sinks []*plan.Node, config job.Config) *job.Job {
	mirror, err := remote.Submit(remote.Request{Address: e.cluster, Name: name, Sinks: sinks, Config: config, Host: c.host})
	if err != nil {
		return job.Failed(fmt.Errorf("%s: %w", c.label(), err))
	}
	return mirror
}

// URL returns the job's page in Flink's web UI, or "" if it runs in this process.
func (j *JobClient) URL() string {
	if client, ok := j.job.Relay().(*remote.Client); ok {
		return client.URL()
	}
	return ""
}

// Detached reports whether the job would run on if this process ended: it is on
// a cluster, and its records go to sinks rather than to [Results].
func (j *JobClient) Detached() bool {
	client, ok := j.job.Relay().(*remote.Client)
	return ok && !client.HasResults()
}
