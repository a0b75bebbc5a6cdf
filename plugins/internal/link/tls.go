package link

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"
)

// The variables of a plugin's environment that set up mutual TLS.
const (
	// HostCertVariable is go-plugin's, and holds the host's certificate.
	HostCertVariable = "PLUGIN_CLIENT_CERT"
	// CertFileVariable names a file where a plugin may put its certificate, in place of the handshake's line.
	CertFileVariable = "HOLONOMY_PLUGIN_CERT_FILE"
)

// NewTLS returns one end's configuration, which trusts nobody yet, and its new certificate in PEM.
// It is what go-plugin's AutoMTLS makes but for the curve, since P-521 takes half the time of a start.
func NewTLS() (*tls.Config, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	const name = "localhost"
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{name},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(30, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		IsCA:        true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}},
		ServerName:   name,
		MinVersion:   tls.VersionTLS12,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		RootCAs:      x509.NewCertPool(),
		ClientCAs:    x509.NewCertPool(),
	}
	return config, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), nil
}
