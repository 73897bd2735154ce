package engine

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A call is one use of the API, with what is needed to check its arguments.
type call struct {
	op, site string
	host     host.Host // may be nil
}

func newCall(op string) *call {
	c := &call{op: op, host: host.Current()}
	if c.host != nil {
		c.site = c.host.Site()
	} else {
		c.site = job.UserSite()
	}
	return c
}

func (c *call) label() string { return c.op + ": " + c.site }

// reject reports a mistake to the host, or returns it for a stream to carry.
func (c *call) reject(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", c.label(), err)
	if c.host != nil {
		c.host.Reject(err)
	}
	return err
}

func (c *call) identical(a, b reflect.Type) bool {
	return a == b || c.host != nil && a != nil && b != nil && c.host.Identical(a, b)
}

// contrast names two types that differ, even if their names do not.
func contrast(a, b reflect.Type) (string, string) {
	x, y := udf.TypeName(a), udf.TypeName(b)
	if x == y {
		y = "another type named " + y + " (build the stream and its functions again after redeclaring a type)"
	}
	return x, y
}

// takes checks that a parameter can be given a stream's records.
func (c *call) takes(param, elem reflect.Type) error {
	if param.Kind() == reflect.Interface && elem.Implements(param) {
		return nil
	}
	return c.takesExactly(param, elem)
}

func (c *call) takesExactly(param, elem reflect.Type) error {
	if c.identical(param, elem) {
		return nil
	}
	holds, takes := contrast(elem, param)
	return fmt.Errorf("the stream holds %s, but the function takes %s", holds, takes)
}

// A form is the shape that an operator wants of its function.
type form struct {
	methods []string
	params  int // not counting the context and emit
	output  output
	// example spells the form, with %s for the type of each input.
	example string
}

// An output says how a function may deliver its results.
type output uint8

const (
	returns output = 1 << iota
	emits
	nothing
)

func (f form) matches(fn *udf.Func) bool {
	switch {
	case fn.Out != nil:
		return f.output&returns != 0 && len(fn.In) == f.params
	case f.output&emits != 0 && fn.Emits() != nil && len(fn.In) == f.params+1:
		return true
	}
	return f.output&nothing != 0 && len(fn.In) == f.params
}

func (f form) mismatch(fn *udf.Func, elems ...reflect.Type) error {
	want := f.example
	for i := 0; strings.Contains(want, "%s"); i++ {
		want = strings.Replace(want, "%s", udf.TypeName(elems[min(i, len(elems)-1)]), 1)
	}
	if fn.Fails && fn.Out == nil && f.output == returns {
		want += " (a lone error result is failure, never data)"
	}
	return fmt.Errorf("the function is %s, but it must be like %s", fn.Signature(), want)
}

// parse checks that fn has the form, whatever its types.
func (f form) parse(fn Function, elems ...reflect.Type) (*udf.Func, error) {
	parsed, err := udf.Parse(fn, contextType, f.methods...)
	if err == nil && !f.matches(parsed) {
		err = f.mismatch(parsed, elems...)
	}
	return parsed, err
}

// function checks that fn has the form and takes the records of each input in turn.
func (c *call) function(f form, fn Function, elems ...reflect.Type) (*udf.Func, error) {
	parsed, err := f.parse(fn, elems...)
	for i := 0; err == nil && i < len(elems); i++ {
		err = c.takes(parsed.In[i], elems[i])
	}
	return parsed, err
}

// produces returns the type that fn returns or emits.
func produces(fn *udf.Func) reflect.Type {
	if fn.Out != nil {
		return fn.Out
	}
	return fn.Emits()
}

// method returns a method of the value that fn belongs to, as a Function, or nil.
func method(fn *udf.Func, name string) Function {
	if fn.Object == nil || !fn.Value.MethodByName(name).IsValid() {
		return nil
	}
	return udf.Sibling{Object: fn.Object, Method: name}
}

var reduceForm = form{[]string{"Reduce"}, 2, returns, "func(a, b %s) %s"}

func (c *call) reducer(fn Function, elem reflect.Type) (*udf.Func, error) {
	parsed, err := reduceForm.parse(fn, elem)
	if err != nil {
		return nil, err
	}
	if err := first(c.takesExactly(parsed.In[0], elem), c.takesExactly(parsed.In[1], elem)); err != nil {
		return nil, err
	}
	if !c.identical(parsed.Out, elem) {
		return nil, reduceForm.mismatch(parsed, elem)
	}
	return parsed, nil
}

// field resolves a selector that is a name or a position. It returns nil for any other.
func field(s Selector, elem reflect.Type) (*udf.Field, error) {
	switch v := reflect.ValueOf(s); {
	case v.Kind() == reflect.String:
		return udf.FieldNamed(elem, v.String())
	case v.CanInt():
		return udf.FieldAt(elem, int(v.Int()))
	}
	return nil, nil
}

// selector returns the function that s stands for, and a name for it.
func (c *call) selector(s Selector, elem reflect.Type) (*udf.Func, string, error) {
	if f, err := field(s, elem); err != nil {
		return nil, "", err
	} else if f != nil {
		return f.Getter(), f.Name, nil
	}
	fn, err := c.function(form{[]string{c.op, "Select"}, 1, returns, "func(%s) K"}, s, elem)
	return fn, "func", err
}

func (c *call) keySelector(s Selector, elem reflect.Type) (*udf.Func, string, error) {
	fn, name, err := c.selector(s, elem)
	if err != nil {
		return nil, "", err
	}
	if _, err := keys.HasherFor(fn.Out); err != nil {
		return nil, "", fmt.Errorf("a key of type %s cannot be compared: %w; select a string, a number, a time or a struct of those", udf.TypeName(fn.Out), err)
	}
	return fn, name, nil
}

func (c *call) sameKeys(a, b reflect.Type) error {
	if c.identical(a, b) {
		return nil
	}
	x, y := contrast(a, b)
	return fmt.Errorf("one stream's key is %s and the other's is %s; make both selectors give one type", x, y)
}

// millis checks that a duration is a whole number of milliseconds, and at least least of them.
func millis(what string, d time.Duration, least int64) (int64, error) {
	switch {
	case d%time.Millisecond != 0:
		return 0, fmt.Errorf("the %s is %v, but time is counted in whole milliseconds; give it a unit, as in 5 * time.Second", what, d)
	case d.Milliseconds() < least && least > 0:
		return 0, fmt.Errorf("the %s is %v; it must be positive, as in 5 * time.Second", what, d)
	case d.Milliseconds() < least:
		return 0, fmt.Errorf("the %s is %v; it must not be negative", what, d)
	}
	return d.Milliseconds(), nil
}

func positive(what string, n int) error {
	if n < 1 {
		return fmt.Errorf("the %s is %d; it must be at least 1", what, n)
	}
	return nil
}

func checkParallelism(n int) error {
	if n < 1 || n > keys.Groups {
		return fmt.Errorf("the parallelism is %d; it must be from 1 to %d", n, keys.Groups)
	}
	return nil
}

// optional returns the value of an argument that may be left out.
func optional[T any](what string, given []T, fallback T) (T, error) {
	switch len(given) {
	case 0:
		return fallback, nil
	case 1:
		return given[0], nil
	}
	return fallback, errors.New("give at most one " + what)
}

// first returns the first error that is not nil.
func first(errs ...error) error {
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}
