package holonomy

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/holonomy-go/holonomy/adapters/audit"
	"github.com/holonomy-go/holonomy/adapters/sequence"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/internal/config"
	"github.com/holonomy-go/holonomy/plugins/host"
	"github.com/holonomy-go/holonomy/ports"
)

// configure makes the adapters that the configuration names, for the ports that no option gave.
func configure(o *options) (app.Config, error) {
	c, err := o.load()
	if err != nil {
		return app.Config{}, err
	}
	wired := app.Config{
		KMS: o.kms, Registry: o.registry, Audit: o.audit, Verifier: o.verifier, Logger: o.sources.Logger,
		Tokens: ambientTokens(c.Auth), PrincipalClaims: c.Auth.PrincipalClaims.Value, PolicyKey: c.Policy.PublicKey,
		RefuseBreaking: c.Registry.RefuseBreaking,

		KeyID: c.KMS.KeyID, FooterKeyID: c.KMS.FooterKeyID, KeyTTL: c.KMS.CacheTTL,
		UnboundKeys: !c.KMS.BindContext, LocalTargetsOnly: c.KMS.Provider.IsDefault(),

		EncryptFooter: c.Write.EncryptFooter, Compression: c.Write.Compression, RowGroupBytes: c.Write.RowGroupBytes,
		CompatibleEncodings: c.Write.CompatibleEncodings, MaxRequests: c.Read.MaxRequests,
	}
	if wired.PolicyKey != nil {
		wired.Sequences = sequence.New(config.StateFile("sequences"))
	}
	if wired.Verifier == nil {
		wired.Verifier, err = newVerifier(c.Auth)
		if err != nil {
			return app.Config{}, err
		}
	}
	wired.HashSecret, err = c.Policy.HashSecret()
	if err != nil {
		return app.Config{}, err
	}
	if err := addProviders(&wired, c, o.stores); err != nil {
		return app.Config{}, err
	}
	return wired, nil
}

func addProviders(wired *app.Config, c *config.Config, ownStores map[string]ports.ObjectStore) (err error) {
	p := &providers{config: c, plugins: map[string]*host.Plugin{}}
	wired.OnClose = p.close
	wired.Stores, err = p.stores(ownStores)
	if err != nil {
		return err
	}
	if wired.Audit == nil {
		wired.Audit, err = auditSink(c.Audit, wired.Stores)
		if err != nil {
			return err
		}
	}
	if wired.Registry == nil {
		wired.Registry, err = p.registry(wired.Stores)
		if err != nil {
			return err
		}
	}
	if wired.KMS == nil {
		wired.KMS, err = p.kms(wired.Logger)
	}
	return err
}

func auditSink(c config.Audit, stores map[string]ports.ObjectStore) (ports.AuditSink, error) {
	if c.File.Value == config.Stderr {
		return audit.NewStream(os.Stderr), nil
	}
	if !strings.Contains(c.File.Value, "://") {
		return audit.NewFile(c.File.Value), nil
	}
	root, err := ports.ParseLocation(c.File.Value, "")
	if err != nil {
		return nil, c.File.Invalid(err)
	}
	store := cmp.Or(stores[root.Scheme], stores["*"])
	if store == nil {
		return nil, c.File.Invalid(errors.New(
			"no store serves that scheme; name a file, or a prefix such as s3://, gs:// or az://"))
	}
	return audit.NewPrefix(store, root), nil
}
