// Package kafka reads and writes Apache Kafka topics.
//
//	orders := env.FromSource(kafka.Source("localhost:9092", "orders", kafka.JSON(Order{})))
//	orders.SinkTo(kafka.Sink("localhost:9092", "copies", kafka.Key("Customer")))
//
// With checkpoints, the source resumes where it was and the sink writes in
// transactions, so that a reader of committed records sees each exactly once.
package kafka

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/format"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// Source returns a source for [engine.Environment.FromSource] of the committed
// records in some topics. Brokers and topics are separated by commas. Each
// subtask reads some of the partitions, from their earliest records.
//
// It emits a [Record] unless it is given [JSON] or [Decode]. Its other options are
// [FromLatest], [FromTime], [FromOffsets], [FromGroup], [Bounded], [Watermarks],
// [TLS], [TLSFiles], [SASL], [Timeout] and [ClientOptions].
func Source(brokers, topics string, options ...Option) engine.Function {
	return plan.Connector{Define: func(n *plan.Node, check plan.Checks) error {
		set, err := settle(brokers, options, "JSON", "Decode", "FromLatest", "FromTime", "FromOffsets", "FromGroup", "Bounded", "Watermarks")
		s := topicSource{connection: set.connection, Topics: list(topics), Start: set.start, Bounded: set.bounded, Elem: reflect.TypeFor[Record]()}
		switch {
		case err != nil:
			return err
		case len(s.Topics) == 0:
			return errors.New("no topic is named")
		case set.json != nil && set.decode != nil:
			return errors.New("give JSON or Decode, not both")
		case set.json != nil && set.json.Elem == nil:
			return errors.New("JSON needs a sample of the records, as in Row{}")
		case set.json != nil:
			s.JSON, s.Elem = set.json, set.json.Elem
		case set.decode != nil:
			if s.Decode, err = check.Mapper(set.decode, s.Elem); err != nil {
				return fmt.Errorf("option Decode: %w", err)
			}
			s.Elem = s.Decode.Out
		}
		if set.strategy != nil {
			spec, err := check.Watermarks(*set.strategy, s.Elem)
			if err != nil {
				return err
			}
			s.Watermarks, n.Timed, n.Watermarks = new(spec.(operator.Watermarks)), true, true
		}
		if n.Source, n.Elem, n.Detail = s, s.Elem, "Kafka "+topics; !s.Bounded {
			n.Extent = plan.Endless
		}
		return nil
	}}
}

// Sink returns a sink for [engine.DataStream.SinkTo] that writes to a topic. A
// string or a []byte is sent as it is, a [Record] with its key and headers, and
// anything else as JSON; a nil pointer or []byte is a null value. A record's event time
// becomes its Kafka timestamp, unless it is over an hour ahead or the end of a window that is still to come.
//
// Its options are [Key], [Value], [TransactionalIDPrefix], [TLS], [TLSFiles],
// [SASL], [Timeout] and [ClientOptions].
func Sink(brokers, topic string, options ...Option) engine.Function {
	return plan.Connector{Sink: true, Define: func(n *plan.Node, check plan.Checks) error {
		set, err := settle(brokers, options, "Key", "Value", "TransactionalIDPrefix")
		k := topicSink{connection: set.connection, Topic: topic, Elem: check.Elem(), Prefix: set.prefix}
		if err == nil && len(list(topic)) != 1 {
			err = errors.New("name one topic")
		}
		if err == nil {
			k.TransactionTimeout, err = k.getTransactionTimeout()
		}
		if err == nil && set.key != nil {
			k.Key, err = check.Serializer(set.key)
		}
		if err == nil && set.value != nil {
			k.Value, err = check.Serializer(set.value)
		} else if err == nil {
			_, err = format.JSONOutput{}.NewEncoder(k.Elem)
		}
		n.Spec, n.Detail = k, "Kafka "+topic
		return err
	}}
}

func list(text string) []string {
	names := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	slices.Sort(names)
	return slices.Compact(names)
}

// An Option adjusts a source or a sink.
type Option struct {
	name string
	set  func(*settings)
}

type settings struct {
	connection
	start      start
	bounded    bool
	json       *format.JSON
	decode     engine.Function
	strategy   *engine.WatermarkStrategy
	key, value engine.Selector
	prefix     string
}

func settle(brokers string, options []Option, allowed ...string) (settings, error) {
	s := settings{connection: connection{Brokers: list(brokers), Timeout: 30 * time.Second}, prefix: "runnel"}
	allowed = append(allowed, "TLS", "TLSFiles", "SASL", "Timeout", "ClientOptions")
	for _, o := range options {
		if !slices.Contains(allowed, o.name) {
			return s, fmt.Errorf("%q is not an option here; the options are %s", o.name, strings.Join(allowed, ", "))
		}
		o.set(&s)
	}
	_, err := s.options()
	return s, err
}

// JSON makes the source fill a value of the sample's type from each record's
// value, by the rules of [engine.Environment.ReadJSON]. A null value needs a pointer
// as the sample, and gives nil.
func JSON(sample any) Option {
	return Option{"JSON", func(s *settings) { s.json = &format.JSON{Elem: reflect.TypeOf(sample)} }}
}

// Decode makes the source emit what a func(Record) T returns.
func Decode(fn engine.Function) Option { return Option{"Decode", func(s *settings) { s.decode = fn }} }

// FromLatest starts at the records that are written after the job has started.
// Like the other starts, it does not apply to a job that resumes a checkpoint.
func FromLatest() Option {
	return Option{"FromLatest", func(s *settings) { s.start = start{Latest: true} }}
}

// FromTime starts at the first record of each partition with a timestamp of t or later.
func FromTime(t time.Time) Option {
	return Option{"FromTime", func(s *settings) { s.start = start{Time: new(t.UnixMilli())} }}
}

// FromOffsets starts the partitions that it names at their offsets, and others at their earliest.
func FromOffsets(byPartition map[int]int64) Option {
	byPartition = maps.Clone(byPartition)
	return Option{"FromOffsets", func(s *settings) { s.start = start{Offsets: byPartition} }}
}

// FromGroup starts at the offsets that a consumer group has committed, or at the
// earliest where it has none. The source does not join the group or commit to it.
func FromGroup(group string) Option {
	return Option{"FromGroup", func(s *settings) { s.start = start{Group: group} }}
}

// Bounded ends the stream at the records that were committed when the job first started.
func Bounded() Option { return Option{"Bounded", func(s *settings) { s.bounded = true }} }

// Watermarks gives records their event time, and applies the strategy to each
// partition by itself, so that one which is read later makes no record late.
// A partition counts as idle only when it has been read to its end.
func Watermarks(strategy engine.WatermarkStrategy) Option {
	return Option{"Watermarks", func(s *settings) { s.strategy = &strategy }}
}

// Key selects the key of each record that the sink writes: a string or a []byte.
func Key(selector engine.Selector) Option {
	return Option{"Key", func(s *settings) { s.key = selector }}
}

// Value selects the value of each record that the sink writes: a string or a []byte.
func Value(selector engine.Selector) Option {
	return Option{"Value", func(s *settings) { s.value = selector }}
}

// TransactionalIDPrefix sets how the sink's transactional IDs begin, for brokers
// that grant access by that. The default is "runnel".
func TransactionalIDPrefix(prefix string) Option {
	return Option{"TransactionalIDPrefix", func(s *settings) { s.prefix = prefix }}
}

// TLS connects over TLS, trusting the system's authorities.
func TLS() Option { return TLSFiles("", "", "") }

// TLSFiles connects over TLS, given the paths of PEM files: the authorities to
// trust, and the client's certificate and key. Any may be "".
func TLSFiles(authorities, certificate, key string) Option {
	return Option{"TLSFiles", func(s *settings) { s.TLS = &tlsFiles{authorities, certificate, key} }}
}

// SASL logs in by the mechanism "PLAIN", "SCRAM-SHA-256" or "SCRAM-SHA-512".
func SASL(mechanism, user, password string) Option {
	return Option{"SASL", func(s *settings) { s.Login = &login{mechanism, user, password} }}
}

// Timeout sets how long the brokers may be out of reach before the job fails. The default is 30 seconds.
func Timeout(d time.Duration) Option { return Option{"Timeout", func(s *settings) { s.Timeout = d }} }

// ClientOptions passes values of type kgo.Opt to franz-go, for what the other
// options do not cover. It is for compiled programs.
func ClientOptions(options ...any) Option {
	return Option{"ClientOptions", func(s *settings) { s.Extra = append(s.Extra, options...) }}
}
