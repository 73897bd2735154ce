package effects

import (
	"go/types"
	"path"
	"strings"
	"sync"

	"github.com/runnel-go/runnel/interp/internal/rt"
)

// A model describes a library function. Operands count from the receiver. The
// zero model reads its operands, calls those that are funcs, and returns new memory.
type model struct {
	writes  indexSet // the operands whose memory it may change
	shallow bool     // it changes only what they point to directly
	atomic  bool     // the change is safe from several goroutines
	blind   bool     // it does not read what it changes
	stores  bool     // the changed operands may come to refer to the others
	retains bool     // it may keep references to its operands elsewhere

	aliases indexSet // the operands that a result may refer to
	shared  bool     // a result may refer to the library's own memory

	emits      bool // its operands after the receiver are output of the stream function
	callsLater bool // funcs are kept for a job, and not called now
	callsOnce  bool // funcs initialize something, once for each process
	callsAny   bool // it may call the interfaceMethods of an operand, and not only its formattingMethods
}

var (
	unknown          = &model{writes: allIndexes, stores: true, retains: true, aliases: allIndexes, shared: true, callsAny: true}
	readsArguments   = &model{}
	aliasesArguments = &model{aliases: allIndexes}
	returnsShared    = &model{aliases: allIndexes, shared: true}
	retainsArguments = &model{retains: true, shared: true}
	writesFirst      = &model{writes: only(0), aliases: only(0), callsAny: true}
	writesSecond     = &model{writes: only(1), aliases: only(1), callsAny: true}
	writesFirstTwo   = &model{writes: only(0) | only(1), aliases: only(0) | only(1), callsAny: true}
	// For a function that writes to operand 0, and formats the others.
	formatsToFirst = &model{writes: only(0), aliases: only(0)}
)

// libraryModels is searched in order, and a function that no row matches is unknown.
// A pattern matches "path.Func" or "path.Type.Method"; * stands for any text without a slash.
var libraryModels = []struct {
	patterns string
	model    *model
}{
	{"engine*.Context.Output engine/internal/*.Context.Output", &model{emits: true}},
	{"engine*.Context.AddAccumulator engine/internal/*.Context.AddAccumulator engine.ManualSource.*", retainsArguments},
	{"engine.*.Collect", &model{writes: only(1), shallow: true, shared: true, callsLater: true}},
	{"engine.* engine/*.* engine/*/*.* display.*", &model{shared: true, callsLater: true}},

	{"sync/atomic.Load* sync/atomic.*.Load sync.Map.Load sync.Map.Range", aliasesArguments},
	{"sync/atomic.Store* sync/atomic.*.Store sync.Map.Store sync.Map.Delete sync.Map.Clear",
		&model{writes: only(0), shallow: true, atomic: true, blind: true, stores: true}},
	{"sync/atomic.* sync.Map.*", &model{writes: only(0), shallow: true, atomic: true, stores: true, aliases: allIndexes}},
	{"sync.Once.Do sync.OnceFunc", &model{callsOnce: true}},
	{"sync.Pool.* sync.WaitGroup.Go time.AfterFunc context.AfterFunc log.New log.SetOutput log.Logger.SetOutput", retainsArguments},
	{"sync.NewCond sync.RWMutex.RLocker", aliasesArguments},
	{"sync.*", readsArguments},
	{"context.* log/slog.* log.Default log.Writer log.Logger.Writer", &model{retains: true, aliases: allIndexes, shared: true}},

	{"strconv.Append* unicode/utf8.Append* unicode/utf8.Encode* unicode/utf16.Append* encoding/hex.Append* encoding/hex.Encode " +
		"encoding/hex.Decode encoding/binary.Append* encoding/binary.Put* encoding/binary.Encode encoding/binary.Write io.WriteString " +
		"encoding/json.Compact encoding/json.Indent encoding/json.HTMLEscape crypto/rand.Read math/rand.Read", writesFirst},
	{"fmt.Append* fmt.Fprint* encoding/json.Encoder.* encoding/csv.Writer.* encoding/gob.Encoder.Encode encoding/xml.Encoder.Encode", formatsToFirst},
	{"text/template.Template.Execute* html/template.Template.Execute*", &model{writes: only(1)}},
	{"database/sql.*.Exec* database/sql.*.Query* net/http.Get net/http.Client.Get", &model{shared: true}},
	{"time.*.Append* net/netip.*.Append* regexp.Regexp.Append* regexp.Regexp.Expand* regexp.Regexp.*Reader* strings.Replacer.WriteString " +
		"encoding/binary.*.Put* encoding/binary.*.Append* encoding/base*.Encoding.Append* encoding/base*.Encoding.Encode " +
		"encoding/base*.Encoding.Decode encoding/json.Unmarshal encoding/xml.Unmarshal", writesSecond},
	{"time.*.Unmarshal* time.*.GobDecode net/netip.*.Unmarshal*", writesFirst},
	{"fmt.Sscan* fmt.Scan*", &model{writes: allIndexes, callsAny: true}},
	{"errors.As", &model{writes: only(1), stores: true}},
	{"sort.Ints sort.Strings sort.Float64s sort.Slice sort.SliceStable", &model{writes: only(0), shallow: true}},

	{"bytes.Buffer.Len bytes.Buffer.Cap bytes.Buffer.String bytes.Buffer.Available strings.Builder.Len strings.Builder.Cap " +
		"strings.Builder.String bytes.Reader.Len bytes.Reader.Size strings.Reader.Len strings.Reader.Size", readsArguments},
	{"bytes.Buffer.Bytes bytes.Buffer.AvailableBuffer bufio.Scanner.Bytes container/list.List.Front container/list.List.Back " +
		"container/list.Element.*", aliasesArguments},
	{"bytes.Reader.Reset", &model{writes: only(0), retains: true}},
	{"bytes.NewReader", retainsArguments}, // reading changes the reader, and not the bytes
	{"regexp.Regexp.ReplaceAllFunc", aliasesArguments},
	{"bytes.*.Read bytes.*.ReadAt bytes.*.ReadFrom bytes.*.WriteTo strings.Reader.Read* strings.Reader.WriteTo io.Reader.Read " +
		"hash.Hash.Sum hash/maphash.Hash.Sum encoding/json.Decoder.Decode math/rand.Rand.Read", writesFirstTwo},
	{"bytes.Buffer.* bytes.Reader.* strings.Builder.* strings.Reader.* io.Writer.Write io.StringWriter.* io.Closer.Close io.ReadAll " +
		"hash.* hash/maphash.Hash.* bufio.Writer.Write* bufio.Writer.Flush os.File.Write* os.File.Close os.File.Sync " +
		"math/rand.Rand.* math/rand/v2.Rand.*", writesFirst},

	{"math/big.*.Cmp* math/big.*.Sign math/big.*.String math/big.*.Text math/big.*.Is* math/big.*.Int64 math/big.*.Uint64 " +
		"math/big.*.Float64 math/big.*.FloatString math/big.Int.BitLen math/big.Int.Bit math/big.Int.Bytes math/big.New*", readsArguments},
	{"math/big.*.Add math/big.*.Sub math/big.*.Mul math/big.*.Quo math/big.Int.Div math/big.Int.Mod math/big.Int.Rem math/big.Int.Exp " +
		"math/big.*.Neg math/big.*.Abs math/big.*.Set math/big.*.SetInt* math/big.*.SetUint64 math/big.*.SetString math/big.*.SetFloat64", writesFirst},

	{"bytes.Clone bytes.Join bytes.Repeat bytes.Replace* bytes.To* bytes.Map bytes.Runes", readsArguments},
	{"bytes.* regexp.Regexp.Find* errors.* fmt.Errorf encoding/json.New* encoding/csv.New* bufio.New* math/rand.New math/rand/v2.New " +
		"encoding/base*.New*", aliasesArguments},
	{"regexp.Regexp.SubexpNames", returnsShared},
	{"net/url.Values.Get net/url.Values.Has net/url.Values.Encode net/url.URL.String net/url.URL.Hostname net/url.URL.Port " +
		"net/url.URL.Query net/url.URL.RequestURI net/url.URL.EscapedPath net/url.URL.IsAbs net/url.Parse* net/url.*scape net/url.JoinPath net/http.Header.Get net/http.StatusText " +
		"net.Parse* net.SplitHostPort net.JoinHostPort net.IP.String net.IP.Equal net.IP.Is* net.IPNet.Contains net.IPNet.String " +
		"container/list.List.Len bufio.Scanner.Text bufio.Scanner.Err reflect.DeepEqual reflect.TypeOf sort.Search* sort.*Sorted " +
		"fmt.Sprint* fmt.Print* fmt.Stringer.String encoding/json.Marshal* encoding/json.Valid encoding/json.Number.* encoding/xml.Marshal " +
		"encoding/hex.*String encoding/hex.*Len encoding/base*.Encoding.* encoding/binary.*.Uint* encoding/binary.Uvarint encoding/binary.Varint " +
		"crypto/md5.* crypto/sha*.Sum* crypto/sha*.New* crypto/hmac.* hash/fnv.* hash/crc*.Checksum* hash/crc*.Update hash/crc*.New* hash/adler32.* " +
		"hash/maphash.Bytes hash/maphash.String os.Getenv os.LookupEnv os.Environ os.ExpandEnv os.ReadFile os.WriteFile " +
		"strings.* strconv.* regexp.* time.* log.* math.* math/bits.* math/cmplx.* net/netip.* path.* path/filepath.* " +
		"unicode.* unicode/utf8.* unicode/utf16.* html.*", readsArguments},
}

// formattingMethods are called by fmt, log, errors and the encoders on the values that they are given.
const formattingMethods = "String GoString Error Format LogValue Is As Unwrap Marshal*"

// interfaceMethods are the other methods through which the standard library calls its arguments.
const interfaceMethods = "Read* Write* Close Flush Seek Len Less Swap Push Pop Unmarshal* Gob* Scan Value Set Int63 Uint64 ServeHTTP RoundTrip Handle"

// handleTypes stand for something outside the job, so their use is not state of the job.
const handleTypes = "os.File os.Root log.* log/slog.* net.*Conn net.*Listener net/http.Client net/http.Transport crypto/tls.Conn " +
	"database/sql.DB database/sql.Conn database/sql.Stmt database/sql.Tx os/exec.Cmd io.PipeWriter io.discard bufio.Writer " +
	"encoding/csv.Writer encoding/json.Encoder text/tabwriter.Writer text/template.Template html/template.Template " +
	"sync.Pool time.Ticker time.Timer engine.* engine/*.* engine/*/*.* interp/internal/rt.*"

func isHandle(typeName string) bool { return typeName != "" && matchesAny(typeName, handleTypes) }

var (
	modelsByName sync.Map // string → *model
	setter       = &model{writes: only(0), shallow: true, aliases: only(0), callsLater: true}
)

func getModel(fn *types.Func) *model {
	if fn.Pkg() == nil { // error.Error
		return readsArguments
	}
	name := getFuncName(fn)
	if cached, ok := modelsByName.Load(name); ok {
		return cached.(*model)
	}
	found := unknown
	for _, row := range libraryModels {
		if matchesAny(name, row.patterns) {
			found = row.model
			break
		}
	}
	signature := fn.Signature()
	if matchesAny(name, "engine.Environment.* engine.DataStreamSink.*") && signature.Results().Len() == 1 &&
		types.Identical(signature.Results().At(0).Type(), signature.Recv().Type()) {
		found = setter
	}
	modelsByName.Store(name, found)
	return found
}

// GetWait reports whether a library function may block for long, and on what. Channels,
// sleeps, mutexes and the engine's waits are not here: package rt handles them itself.
func GetWait(fn *types.Func) (wait rt.Wait, blocks bool) {
	if fn.Pkg() == nil {
		return 0, false
	}
	name := getFuncName(fn)
	if fn.Pkg().Path() == "sync" {
		return rt.OnPeer | rt.Stuck, matchesAny(name, "sync.*.Wait sync.Locker.Lock")
	}
	blocks = matchesAny(name, "fmt.Scan* fmt.Fscan* encoding/*.Decoder.Token encoding/json.Decoder.More encoding/csv.Reader.* "+
		"encoding/json/v2.UnmarshalRead encoding/json/v2.UnmarshalDecode encoding/json/jsontext.Decoder.* "+
		"os.File.Read* os.Process.* os.ReadFile bufio.*.Scan bufio.*.Peek bufio.*.Read* "+
		"io.* os/exec.* database/sql.* crypto/tls.* net/smtp.* net.* net/http.*") &&
		!matchesAny(name, "net.Parse* net.IP.* net.IPNet.* net/http.Parse* net/http.*.Parse* net/http.Header.* net/http.StatusText")
	return rt.Outside | rt.Stuck, blocks
}

// ReadsConfiguration reports whether a library function returns an environment variable or the
// contents of a file, which may be a secret.
func ReadsConfiguration(fn *types.Func) bool {
	return matchesAny(getFuncName(fn), "os.Getenv os.LookupEnv os.ExpandEnv os.Environ syscall.Getenv syscall.Environ os/exec.Cmd.Environ "+
		"os.ReadFile os.Root.ReadFile io/fs.ReadFile io/ioutil.ReadFile")
}

// IsNondeterministic reports whether a library function may give another result when it is
// called again with the same environment variables and files.
func IsNondeterministic(fn *types.Func) bool {
	name := getFuncName(fn)
	if ReadsConfiguration(fn) || matchesAny(name, "net/url.* net/netip.* net.Parse* net.*HostPort math/rand.New* math/rand.*.* math/rand/v2.New* "+
		"math/rand/v2.*.* os.Expand os.Exit os.Is* os.User*Dir os.DirFS os.Open os.OpenRoot os.File.Read* os.File.Close") {
		return false
	}
	return matchesAny(name, "time.Now time.Since time.Until time.After time.Tick time.NewTimer time.NewTicker math/rand.* math/rand/v2.* "+
		"fmt.Scan* path/filepath.Glob path/filepath.Walk* path/filepath.Abs path/filepath.EvalSymlinks crypto/rand.* io/ioutil.* "+
		"os.* os/*.* net.* net/*.* net/*/*.* runtime.* runtime/*.* syscall.*")
}

// matchesAny reports whether name matches one of the space-separated patterns.
func matchesAny(name, patterns string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if prefix, _, _ := strings.Cut(pattern, "*"); !strings.HasPrefix(name, prefix) {
			continue
		}
		if matched, _ := path.Match(pattern, name); matched { // the patterns are well formed
			return true
		}
	}
	return false
}
