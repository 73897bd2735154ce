package eval

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
)

var reportShape = host.Shape{Out: []host.Role{host.Column}}

// As a worker, the test binary calls the func() string that it was shipped.
func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != WorkerCommand {
		os.Exit(m.Run())
	}
	root, runner, err := Unpack(".", &testSession{stdout: os.Stdout})
	if err == nil {
		var report string
		loop := runner.Bind(host.Func{Value: root.(reflect.Value)}, reportShape)
		err = runner.Run(context.Background(), func() {
			loop(&host.Call{End: 1, Out: [2]host.Operand{{Base: unsafe.Pointer(&report)}}})
		})
		fmt.Print(runner.Mode(), ": ", report)
	}
	if err != nil {
		fmt.Print(err)
	}
}

// shipped returns what another process makes of the session's variable report.
func (s *testSession) shipped() (string, error) {
	report, _ := s.Lookup("report")
	runner := cellHost{s.Evaluator, s}.NewRunner()
	runner.Bind(host.Func{Value: reflect.ValueOf(report)}, reportShape)
	cargo, err := runner.(host.Shipper).Ship(reflect.ValueOf(report))
	if err != nil {
		return "", err
	}
	worker := exec.Command(cargo.Executable, cargo.Args...)
	worker.Dir, worker.Env = s.t.TempDir(), []string{"TZ=Asia/Seoul"}
	for name, data := range cargo.Files {
		if err := os.WriteFile(filepath.Join(worker.Dir, name), data, 0o600); err != nil {
			return "", err
		}
	}
	output, err := worker.CombinedOutput()
	return string(output), err
}

func TestShippedFunctionSeesTheSameValues(t *testing.T) {
	for name, mode := range map[string]Mode{"interpreted": Never, "compiled": Auto} {
		s := newTestSession(t, mode)
		s.must(`type Level int
			type Node[T any] struct { value T; next *Node[T] }
			type Key struct { Name string; Level Level }
			names, unused := []string{"low", "high"}, make(chan int)
			fmt.Println("this must not run again", Level(0))`)
		s.failure(`type Lost struct{}; undefined()`)
		s.failure(`half := 1; panic(half); names := 5`)
		s.must(`func (l Level) String() string { return names[l] }`)
		s.must(`ring := &Node[any]{value: Key{"a", 1}}
			ring.next = ring
			table := map[Key]func(string) string{{"up", 0}: strings.ToUpper, {"re", 1}: regexp.MustCompile("a+").FindString}
			array := [4]int{1, 2, 3, 4}
			window, last := array[1:3], &array[3]
			sentinel, when := io.EOF, time.Unix(0, 0)
			counter := func(n int) func() int { return func() int { n++; return n } }(half)
			counter()
			report := func() string {
				window[0], *last = 20, 40
				return fmt.Sprint(ring.next.next.value, table[Key{"up", 0}]("x"), table[Key{"re", 1}]("baab"), array, window[:3],
					sentinel == io.EOF, when, counter())
			}`)
		got, err := s.shipped()
		if want := name + ": " + s.shown("report()"); err != nil || got != want || !strings.Contains(got, "{a high}Xaa[1 20 3 40] [20 3 40] true") {
			t.Errorf("%v\n got %s\nwant %s", err, got, want)
		}
	}
}

// These values point into what is particular to their process: its clock and its table of unique values.
func TestShippedLibraryValuesKeepTheirMeaning(t *testing.T) {
	s := newTestSession(t, Never)
	s.must(`time.Sleep(time.Second)
		start, subnet := time.Now(), netip.MustParsePrefix("10.0.0.0/8")
		hosts := map[netip.Addr]string{netip.MustParseAddr("10.0.0.1"): "a", netip.MustParseAddr("fe80::1%eth0"): "b", {}: "c"}
		sentinels := []error{context.Canceled, fs.ErrNotExist, strconv.ErrSyntax, filepath.SkipDir, bufio.ErrTooLong}
		numbers := []int{1, 2, 3, 4, 5, 6}
		front, back, other := (*[4]int)(numbers), numbers[2:], []int{7, 8}
		report := func() string {
			now, ip := time.Now(), netip.MustParseAddr("10.0.0.1")
			return fmt.Sprintln((now.Sub(start)-now.Round(0).Sub(start)).Abs() < time.Second/2,
				subnet.Contains(ip), hosts[ip], hosts[netip.MustParseAddr("fe80::1%eth0")], hosts[netip.Addr{}], *front, back, other,
				slices.Equal(sentinels, []error{context.Canceled, fs.ErrNotExist, strconv.ErrSyntax, filepath.SkipDir, bufio.ErrTooLong}))
		}`)
	if got, err := s.shipped(); err != nil || !strings.HasSuffix(got, ": true true a b c [1 2 3 4] [3 4 5 6] [7 8] true\n") {
		t.Error(got, err)
	}
}

func TestShippedPanicHasItsLine(t *testing.T) {
	s := newTestSession(t, Auto)
	s.must("var xs []string\nreport := func() string {\n\treturn xs[2]\n}")
	if got, err := s.shipped(); err != nil || !strings.Contains(got, "cell 1:3:11: panic: runtime error: index out of range") {
		t.Error(got, err)
	}
}

func TestWhatCannotBeShippedIsNamed(t *testing.T) {
	for value, what := range map[string]string{
		"struct{ c chan int }{make(chan int)}": "a channel",
		"[]io.Writer{os.Stdout}":               "an open file",
		`strings.SplitSeq("a", ",")`:           "a function that a library made",
	} {
		s := newTestSession(t, Never)
		s.must("\nheld := " + value + "\nreport := func() string { return fmt.Sprint(held) }")
		if _, err := s.shipped(); err == nil || !strings.HasPrefix(err.Error(), "the variable held (cell 1:2) holds "+what) {
			t.Errorf("%s: %v", value, err)
		}
	}
}
