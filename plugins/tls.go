package plugins

import (
	"crypto/tls"
	"fmt"
	"os"

	"github.com/holonomy-go/holonomy/plugins/internal/link"
)

// quickTLS returns nil for an older host, with which go-plugin sets up mutual TLS by itself.
func quickTLS() (*tls.Config, error) {
	certFile := os.Getenv(link.CertFileVariable)
	if certFile == "" {
		return nil, nil
	}
	config, cert, err := link.NewTLS()
	if err != nil {
		return nil, err
	}
	if !config.ClientCAs.AppendCertsFromPEM([]byte(os.Getenv(link.HostCertVariable))) {
		return nil, fmt.Errorf("%s does not hold the host's certificate", link.HostCertVariable)
	}
	if err := os.WriteFile(certFile, cert, 0o600); err != nil {
		return nil, nil //nolint:nilerr // a sandbox may hide the file, and go-plugin's way still works
	}
	return config, nil
}
