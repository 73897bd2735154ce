package engine_test

import (
	"os"
	"testing"

	"github.com/runnel-go/runnel/engine"
)

type chainLink struct {
	Count *int
	Next  *chainLink
}

func newCyclicLink() *chainLink {
	link := &chainLink{Count: new(5)}
	link.Next = link
	return link
}

func TestPrintShowsPointerTargets(t *testing.T) {
	env := local()
	env.FromData(&chainLink{}, newCyclicLink()).Print()
	text := captured(t, &os.Stdout, func() {
		_, err := env.Execute()
		must(t, err)
	})
	equal(t, text, "&{<nil> <nil>}\n&{5 <cycle>}\n")
}

func TestErrorsShowPointerTargets(t *testing.T) {
	err := local().FromData(newCyclicLink()).Map(func(*chainLink) (int, error) { return 0, os.ErrInvalid }).Collect(new([]int))
	failsWith(t, err, "record &{Count:5 Next:<cycle>}")
}

func TestJSONSinkRefusesVeryDeepRecords(t *testing.T) {
	writeChain := func(length int) error {
		var chain *chainLink
		for range length {
			chain = &chainLink{Next: chain}
		}
		env := local()
		env.FromData(chain).SinkTo(engine.FileSink(t.TempDir(), engine.AsJSON()))
		_, err := env.Execute()
		return err
	}
	must(t, writeChain(1000))
	failsWith(t, writeChain(51_000), "nests more than 100000 levels deep")
}
