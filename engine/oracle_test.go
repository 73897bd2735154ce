package engine_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/engine/oracle"
)

func TestRecordedFlinkJobs(t *testing.T) {
	cases, err := oracle.Load("testdata/oracle")
	must(t, err)
	for _, c := range cases {
		for _, batchSize := range []int{0, 2, 3, 1024} {
			t.Run(fmt.Sprint(c.Name, "/", batchSize), func(t *testing.T) {
				dir := t.TempDir()
				must(t, c.WriteFiles(dir))
				var lines []string
				printed := captured(t, &os.Stdout, func() {
					env := local().SetParallelism(c.Parallelism).SetBatchSize(batchSize)
					lines, err = oracle.Run(c.Name, env, c.Input, dir, c.Files)
					must(t, err)
				})
				for line := range strings.Lines(printed) {
					lines = append(lines, strings.TrimSuffix(line, "\n"))
				}
				c := c
				if c.Name == "rich_lifecycle" && batchSize > 0 { // chained functions take turns by batch
					c.Ordered = false
				}
				must(t, c.Check(lines))
			})
		}
	}
}
