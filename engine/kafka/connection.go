package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// A connection says how to reach the brokers.
type connection struct {
	Brokers []string
	Timeout time.Duration
	TLS     *tlsFiles
	Login   *login
	Extra   []any
}

type tlsFiles struct{ Authorities, Certificate, Key string }

type login struct{ Mechanism, User, Password string }

func (c connection) options() ([]kgo.Opt, error) {
	if len(c.Brokers) == 0 {
		return nil, errors.New(`no broker is named; give one such as "localhost:9092"`)
	}
	if c.Timeout < time.Millisecond {
		return nil, fmt.Errorf("the timeout is %v; it must be positive, as in 30 * time.Second", c.Timeout)
	}
	options := []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.ClientID("runnel"), kgo.DisableClientMetrics()}
	if c.TLS != nil {
		config, err := c.TLS.config()
		if err != nil {
			return nil, fmt.Errorf("TLS: %w", err)
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if l := c.Login; l != nil {
		switch strings.ToUpper(l.Mechanism) {
		case "PLAIN":
			options = append(options, kgo.SASL(plain.Auth{User: l.User, Pass: l.Password}.AsMechanism()))
		case "SCRAM-SHA-256":
			options = append(options, kgo.SASL(scram.Auth{User: l.User, Pass: l.Password}.AsSha256Mechanism()))
		case "SCRAM-SHA-512":
			options = append(options, kgo.SASL(scram.Auth{User: l.User, Pass: l.Password}.AsSha512Mechanism()))
		default: // not shown, as it may be a password in the wrong place
			return nil, errors.New(`SASL takes the mechanism first: "PLAIN", "SCRAM-SHA-256" or "SCRAM-SHA-512"`)
		}
	}
	for _, extra := range c.Extra {
		option, ok := extra.(kgo.Opt)
		if !ok {
			return nil, fmt.Errorf("ClientOptions is given a %T, but takes values of type kgo.Opt", extra)
		}
		options = append(options, option)
	}
	return options, nil
}

func (f *tlsFiles) config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.Authorities != "" {
		pem, err := os.ReadFile(f.Authorities)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.Authorities)
		}
	}
	if f.Certificate == "" && f.Key == "" {
		return config, nil
	}
	own, err := tls.LoadX509KeyPair(f.Certificate, f.Key)
	config.Certificates = []tls.Certificate{own}
	return config, err
}

func (c connection) client(own ...kgo.Opt) (*kgo.Client, error) {
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(append(own, options...)...)
}

// patiently tries until the brokers answer, or the timeout has passed.
func (c connection) patiently(ctx context.Context, try func(ctx context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	cause := errors.New("no answer")
	for {
		err := try(ctx)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		case isPassing(err):
			cause = err
		default:
			return fmt.Errorf("Kafka at %s: %w", strings.Join(c.Brokers, ","), err) //nolint:staticcheck // a name
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("cannot reach Kafka at %s, after trying for %v: %w", strings.Join(c.Brokers, ","), c.Timeout, cause)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func isPassing(err error) bool {
	if _, refused := errors.AsType[*kgo.ErrFirstReadEOF](err); refused { // TLS or SASL is missing
		return true
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, errNoSample) || kgo.IsRetryableBrokerErr(err) || errors.Is(err, kerr.ConcurrentTransactions) ||
		kerr.IsRetriable(err) && !errors.Is(err, kerr.UnknownTopicOrPartition)
}
