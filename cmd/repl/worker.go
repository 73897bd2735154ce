package main

import (
	"flag"
	"os"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/interp"
)

func workerCommand(*flag.FlagSet) action {
	return func(interp.Options, []string) error { return interp.Work() }
}

// clusterFlag is the --cluster flag, if it was given, for a kernelspec to repeat.
var clusterFlag []string

func useCluster(address string) error {
	if err := flink.CheckAddress(address); err != nil {
		return err
	}
	clusterFlag = []string{"--cluster=" + address}
	return os.Setenv(flink.ClusterVariable, address)
}
