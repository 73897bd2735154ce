package job

import (
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/checkpoint"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	builtin "github.com/runnel-go/runnel/engine/internal/source"
	"github.com/runnel-go/runnel/engine/internal/state"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// claimedID matches a UID that is the ID of a saved operator, as a [checkpoint.AmbiguityError] suggests.
var claimedID = regexp.MustCompile(`^((?:stateless )?(\w+)(?: .+)?) #\d+$`)

// identify gives the step of a node its layout and its ID: its UID, or else its
// kind and how many of that kind come before it. Flink finds the state in a
// cluster's savepoints by these IDs, so their form is frozen.
func (s *step) identify(counts map[string]int) error {
	n, kind := s.node, s.node.Op
	s.layout = s.getLayout()
	if s.layout.IsEmpty() {
		kind = "stateless " + kind
	}
	kind = strings.Join(append([]string{kind}, s.getRichTypes()...), " ")
	if claim := claimedID.FindStringSubmatch(n.UID); claim != nil && claim[2] == n.Op {
		counts[claim[1]]++
		s.ID = n.UID
	} else if n.UID != "" {
		s.ID = fmt.Sprintf("UID %q #1", n.UID)
	} else {
		counts[kind]++
		s.ID = fmt.Sprint(kind, " #", counts[kind])
	}
	counts[s.ID]++
	if counts[s.ID] > 1 && n.UID != "" {
		return fmt.Errorf("two operators have the UID %q", n.UID)
	} else if counts[s.ID] > 1 {
		return fmt.Errorf("another operator has claimed its ID with UID(%q); give this one a UID too", s.ID)
	}
	s.OriginalID = s.ID
	for i, edge := range s.edges {
		edge.ID = checkpoint.GetSelectorID(s.ID, i)
	}
	return nil
}

func (s *step) getLayout() state.Layout {
	n := s.node
	if n.Source != nil {
		return state.Layout{Settings: state.Settings{Kind: state.SourcePosition}}
	}
	layout := s.members[0].Layout()
	if !layout.IsEmpty() && slices.ContainsFunc(n.Inputs, func(in plan.Input) bool { return in.Partition == plan.Hash }) {
		for _, in := range n.Inputs {
			layout.KeyFields = append(layout.KeyFields, in.KeyName)
		}
		layout.KeyFields = slices.Compact(layout.KeyFields)
	}
	if n.Field != "" {
		layout.Aggregation, layout.Field = n.Op, n.Field
	}
	return layout
}

// getRichTypes returns nothing for a source, whose functions are bound later.
func (s *step) getRichTypes() (names []string) {
	if s.node != nil && s.node.Source != nil {
		return nil
	}
	for _, rich := range s.members[0].sub.RichFunctions() {
		names = append(names, strings.TrimPrefix(udf.TypeName(rich.Value.Type()), "*"))
	}
	return names
}

// describeSteps returns the steps as a snapshot holds them, without their state.
// Only jobs that take or restore a snapshot pay for the hashes in them.
func (a *attempt) describeSteps() []checkpoint.Step {
	a.describeOnce.Do(func() {
		indexes := map[*plan.Node]int{}
		for i, s := range a.steps {
			s.Parallelism = len(s.members)
			if s.node != nil {
				indexes[s.node] = i
				s.describe(indexes, a.runner)
			}
		}
	})
	steps := make([]checkpoint.Step, len(a.steps))
	for i, s := range a.steps {
		steps[i] = s.Step
	}
	return steps
}

func (s *step) describe(indexes map[*plan.Node]int, runner host.Runner) {
	n := s.node
	s.UID, s.Name, s.Location = toValidUTF8(n.UID), toValidUTF8(n.Name), getLocation(n)
	s.Operator, s.RichTypes, s.State = n.Op, s.getRichTypes(), state.NewDescriptor(s.layout)
	if sink, ok := n.Spec.(operator.Print); ok {
		s.Prefix = toValidUTF8(sink.Label)
	}
	functions := builtin.GetUserFunctions(n.Source)
	if n.Source == nil {
		functions = s.members[0].sub.GetUserFunctions()
	}
	for _, edge := range s.edges {
		s.RichTypes = append(s.RichTypes, edge.getRichTypes()...)
	}
	arguments := []any{n.Detail}
	for _, in := range n.Inputs {
		s.Inputs = append(s.Inputs, checkpoint.Input{Step: indexes[in.From], Port: in.Port, Side: toValidUTF8(in.Side)})
		functions, arguments = append(functions, in.Key, in.Partitioner), append(arguments, in.KeyName, in.Partition)
	}
	s.Code = describeCode(functions, arguments, runner)
	s.Code.IsPartial = s.Code.IsPartial || n.Source != nil && s.Location == ""
}

// toValidUTF8 gives a string the form in which it comes back from JSON.
func toValidUTF8(s string) string { return string([]rune(s)) }

func getLocation(n *plan.Node) string {
	for _, part := range []any{n.Source, n.Spec} {
		if endpoint, ok := part.(flow.Endpoint); ok {
			return toValidUTF8(endpoint.Location())
		}
	}
	return ""
}

func describeCode(functions []*udf.Func, arguments []any, runner host.Runner) (code checkpoint.Code) {
	for _, fn := range functions {
		if fn == nil || !fn.Value.IsValid() {
			continue
		}
		fingerprint, isClosure := getFingerprint(fn, runner)
		if isClosure {
			code.Build = hashExecutable()
		}
		code.Functions, code.IsPartial = append(code.Functions, hashText(fingerprint.Source)), code.IsPartial || fingerprint.IsPartial
		arguments = append(arguments, fingerprint.Captured...)
	}
	var text []byte
	for _, argument := range arguments {
		text = appendScalar(text, reflect.ValueOf(argument))
	}
	code.Arguments = hashText(string(text))
	return code
}

// appendScalar calls no method of v, since that would be user code.
func appendScalar(text []byte, v reflect.Value) []byte {
	switch {
	case v.CanInt():
		return fmt.Appendln(text, v.Int())
	case v.CanUint():
		return fmt.Appendln(text, v.Uint())
	case v.CanFloat():
		return fmt.Appendln(text, v.Float())
	case v.CanComplex():
		return fmt.Appendln(text, v.Complex())
	case v.Kind() == reflect.Bool:
		return fmt.Appendln(text, v.Bool())
	}
	return fmt.Appendf(text, "%q\n", v.String())
}

var closureName = regexp.MustCompile(`\.func\d|-fm$|^reflect\.|\[\.\.\.]`)

func getFingerprint(fn *udf.Func, runner host.Runner) (fingerprint host.Fingerprint, isCompiledClosure bool) {
	if fn.Method != "" {
		return getRichFingerprint(fn), false
	}
	if fingerprinter, ok := runner.(host.Fingerprinter); ok {
		if fingerprint, ok := fingerprinter.Fingerprint(host.Func{Value: fn.Value}); ok {
			return fingerprint, false
		}
	}
	name := runtime.FuncForPC(fn.Value.Pointer()).Name()
	_, isHosted := runner.(host.Analyzer)
	isClosure := isHosted || closureName.MatchString(name)
	return host.Fingerprint{Source: name, IsPartial: isClosure}, isClosure
}

// getRichFingerprint covers the scalar fields of the function as the user gave it.
func getRichFingerprint(fn *udf.Func) host.Fingerprint {
	fingerprint, v := host.Fingerprint{Source: udf.TypeName(fn.Value.Type()) + "." + fn.Method}, reflect.Indirect(fn.Value)
	fields := []reflect.Value{v}
	if v.Kind() == reflect.Struct {
		fields = nil
		for i := range v.NumField() {
			fields = append(fields, v.Field(i))
		}
	}
	for _, field := range fields {
		if field.Kind() <= reflect.Complex128 || field.Kind() == reflect.String {
			fingerprint.Captured = append(fingerprint.Captured, string(appendScalar(nil, field)))
		} else if !field.IsZero() {
			fingerprint.IsPartial = true
		}
	}
	return fingerprint
}

func hashText(text string) uint64 {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, text) // a hash never fails
	return hash.Sum64()
}

// buildIDRange is the start of an executable, where the Go linker puts the build ID.
const buildIDRange = 64 << 10

// hashExecutable identifies this build, or else this process.
var hashExecutable = sync.OnceValue(func() uint64 {
	path, _ := os.Executable() // without it, Open fails
	file, err := os.Open(path)
	if err != nil {
		return hashText(rand.Text())
	}
	defer func() { _ = file.Close() }() // it is only read
	start, err := io.ReadAll(io.LimitReader(file, buildIDRange))
	if err != nil {
		return hashText(rand.Text())
	}
	return hashText(string(start))
})
