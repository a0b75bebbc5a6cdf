// Command gateway is a trial of "holonomy serve --listen". Run it in the repository's root.
//
// It encrypts the example customers under throwaway keys, starts an issuer of its own, writes
// an analyst's token to trial.token, and serves until it is interrupted. It reads none of
// your settings, and leaves nothing behind. docs/guides/query.md reads from it, and
// docs/guides/share-masked-rows.md sets up a real one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/holonomy-go/holonomy/adapters/audit"
	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/adapters/oidc"
	"github.com/holonomy-go/holonomy/adapters/registry/bucket"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/internal/config"
	"github.com/holonomy-go/holonomy/internal/gateway"
	"github.com/holonomy-go/holonomy/internal/oidctest"
	"github.com/holonomy-go/holonomy/internal/remote"
	"github.com/holonomy-go/holonomy/ports"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8815", "the loopback `address` to listen on")
	tokenFile := flag.String("token", "trial.token", "the `file` to write an analyst's token to")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *address, *tokenFile)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, address, tokenFile string) (err error) {
	dir, err := os.MkdirTemp("", "holonomy-trial-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	issuer := oidctest.New()
	defer issuer.Close()
	engine, err := newEngine(dir, issuer.URL)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()
	customers := filepath.Join(dir, "customers.parquet")
	if err := fill(ctx, engine, customers); err != nil {
		return fmt.Errorf("%w; run this in the repository's root", err)
	}
	server, err := gateway.Listen(ctx, optionsFor(engine, issuer.URL, address, customers))
	if err != nil {
		return err
	}
	token := issuer.Token("ES256", oidctest.Claims{"sub": "trial", "exp": time.Now().Add(24 * time.Hour).Unix()})
	if err := os.WriteFile(tokenFile, []byte(token), 0o600); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.Remove(tokenFile)) }()
	fmt.Printf("Serving %s/customers, with an analyst's token in %s. Ctrl-C ends it.\n", server.URL(), tokenFile)
	return server.Serve(ctx)
}

func newEngine(dir, issuer string) (*app.Engine, error) {
	registry, err := ports.ParseLocation("registry", dir)
	if err != nil {
		return nil, err
	}
	store := file.New()
	return app.New(app.Config{
		KMS: local.New(filepath.Join(dir, "keys"), nil), KeyID: "trial",
		Stores:   map[string]ports.ObjectStore{"file": store},
		Registry: bucket.New(store, registry),
		Audit:    audit.NewFile(filepath.Join(dir, "audit.jsonl")),
		Verifier: oidc.NewVerifier(oidc.Config{Issuer: issuer, Audience: oidctest.Audience}),
	})
}

// fill publishes the policy, and writes the dataset.
func fill(ctx context.Context, engine *app.Engine, target string) error {
	rules, err := app.LoadPolicy("examples/gateway/policy.json")
	if err != nil {
		return err
	}
	if err := engine.PublishPolicy(ctx, rules); err != nil {
		return err
	}
	contract, err := app.LoadContract("examples/customers.json")
	if err != nil {
		return err
	}
	source := app.Source{URI: "examples/customers.csv"}
	_, err = engine.WriteFrom(ctx, source, target, app.WriteOptions{Contract: contract})
	return err
}

func optionsFor(engine *app.Engine, issuer, address, customers string) gateway.Options {
	opts := gateway.Options{Steps: remote.StepsOf(engine), Address: address, Logger: slog.Default()}
	opts.Auth.Issuer.Value = issuer
	opts.Auth.Audience.Value = oidctest.Audience
	opts.Serve = config.Serve{
		Datasets: map[string]string{"customers": customers},
		MaxCalls: 8, MaxCallsPerIdentity: 8, Memory: 512 << 20, CallTimeout: time.Hour, DrainTimeout: time.Second,
	}
	return opts
}
