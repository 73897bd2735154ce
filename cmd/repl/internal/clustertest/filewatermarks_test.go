//go:build cluster

package clustertest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestOverlappingFilesLoseNoRowAsLate(t *testing.T) {
	s := newSession(t)
	for host := range 5 {
		text := []byte("at,n\n")
		for i := range 2000 {
			text = fmt.Appendf(text, "%d,1\n", 1_700_000_000_000+(5*i+host)*100)
		}
		must(t, os.WriteFile(filepath.Join(s.process.Dir, fmt.Sprintf("host%d.csv", host)), text, 0o600))
	}
	contains(t, s.run("%s", `type Hit struct {
	At int64
	N  int
}
hits := env.SetParallelism(2).ReadCSV("host*.csv", Hit{})
var totals []int
for _, stream := range []*engine.DataStream{hits, hits.Rebalance()} {
	var windows []Hit
	stream.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("At")).
		WindowAll(engine.TumblingEventTimeWindows(time.Minute)).Sum("N").Collect(&windows)
	total := 0
	for _, w := range windows {
		total += w.N
	}
	totals = append(totals, total)
}
fmt.Println(totals)`), "[10000 10000]")
}
