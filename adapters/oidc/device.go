package oidc

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/holonomy-go/holonomy/ports"
)

// Start logs in by the device flow, and replaces the stored login. It calls
// prompt with the page that the person must open and the code to enter there,
// and waits for them. Only a token that verifies is stored.
func (l *Login) Start(ctx context.Context, clientID string, prompt func(page, code string)) error {
	if l.path == "" {
		return ports.Errorf(ports.ErrInvalid, "there is no state directory to keep a login in; set HOME or XDG_STATE_HOME")
	}
	m, err := discover(ctx, l.config.Issuer)
	if err != nil {
		return err
	}
	if m.DeviceURL == "" || m.TokenURL == "" {
		return ports.Errorf(ports.ErrInvalid, "the issuer %s does not offer the device flow; get a token in its own way, and put that in HOLONOMY_JWT", l.config.Issuer)
	}
	s := &session{Issuer: l.config.Issuer, ClientID: clientID, TokenURL: m.TokenURL}
	granted, err := l.authorise(ctx, s, m, prompt)
	if err != nil {
		return err
	}
	// Some issuers' access tokens are opaque, or are meant for another audience.
	verifier := NewVerifier(l.config)
	s.take(granted)
	if _, err = verifier.Verify(ctx, s.Token); errors.Is(err, ports.ErrDenied) && idToken(granted) != "" {
		s.UsesIDToken = true
		s.take(granted)
		_, err = verifier.Verify(ctx, s.Token)
	}
	if err != nil {
		return err
	}
	return l.locked(ctx, func() error { return l.save(s) })
}

func (l *Login) authorise(ctx context.Context, s *session, m *metadata, prompt func(page, code string)) (*oauth2.Token, error) {
	flow := s.flow()
	flow.Endpoint.DeviceAuthURL, flow.Scopes = m.DeviceURL, scopes(m.Scopes)
	var params []oauth2.AuthCodeOption
	if l.config.Audience != "" {
		params = append(params, oauth2.SetAuthURLParam("audience", l.config.Audience))
	}
	ctx = gooidc.ClientContext(ctx, client)
	device, err := flow.DeviceAuth(ctx, params...)
	if err != nil {
		return nil, grantError(err, m.DeviceURL, "start a login",
			errors.New("check that auth.client_id names a public client that may use the device flow"))
	}
	device.Interval = min(max(device.Interval, 0), 60) // oauth2 panics on one that is negative or overflows
	page := device.VerificationURIComplete
	if page == "" {
		page = device.VerificationURI
	}
	prompt(page, device.UserCode)
	granted, err := flow.DeviceAccessToken(ctx, device)
	switch {
	case err == nil:
		return granted, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, context.DeadlineExceeded) && !device.Expiry.IsZero() && l.config.now().After(device.Expiry):
		return nil, ports.Errorf(ports.ErrDenied, "the code expired before it was entered; %w", errLogInAgain)
	}
	return nil, grantError(err, m.TokenURL, "log you in", errLogInAgain)
}

// scopes asks for a refresh token and for the claims that name principals,
// where the issuer offers them: an unknown scope is an error.
func scopes(offered []string) []string {
	asked := []string{gooidc.ScopeOpenID}
	if len(offered) == 0 {
		return append(asked, gooidc.ScopeOfflineAccess)
	}
	for _, scope := range []string{gooidc.ScopeOfflineAccess, "groups", "roles"} {
		if slices.Contains(offered, scope) {
			asked = append(asked, scope)
		}
	}
	return asked
}

func idToken(granted *oauth2.Token) string {
	token, _ := granted.Extra("id_token").(string)
	return token
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

// grantError gives only the code of an issuer's refusal, since the description
// may quote the refresh token.
func grantError(err error, address, action string, next error) error {
	if e, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := e.Response.StatusCode
		outage := status >= 500 || status == http.StatusTooManyRequests || e.ErrorCode == "temporarily_unavailable" || e.ErrorCode == "server_error"
		if !outage && errorCode.MatchString(e.ErrorCode) {
			return ports.Errorf(ports.ErrDenied, "the issuer refused to %s (%s); %w", action, e.ErrorCode, next)
		}
		err = errors.New(e.Response.Status)
	}
	return unreachable("a token", address, err)
}
