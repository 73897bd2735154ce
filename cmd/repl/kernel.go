package main

import (
	"flag"
	"fmt"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp"
	"github.com/runnel-go/runnel/kernel"
)

func kernelCommand(*flag.FlagSet) action {
	return func(options interp.Options, operands []string) error { return kernel.Run(options, operands[0]) }
}

func installCommand(flags *flag.FlagSet) action {
	prefix := flags.String("prefix", "", "")
	return func(options interp.Options, _ []string) error {
		passedOn := map[interp.CompileMode][]string{interp.CompileAlways: {"--compile=always"}, interp.CompileNever: {"--compile=never"}}
		dir, err := kernel.Install(*prefix, append(passedOn[options.Compile], clusterFlag...)...)
		if err != nil {
			return fmt.Errorf("installing the kernelspec: %w", err)
		}
		fmt.Println("Installed the kernelspec runnel in", display.EscapeLine(dir))
		return nil
	}
}
