package access

// A RequestError speaks only of what a reader asked, and of what that reader may
// know: the own token, and the names and masked types of the columns. It is the only
// error of a read whose text the gateway passes on, since any other may name a file.
type RequestError struct{ error }

func (e RequestError) Unwrap() error { return e.error }

// InRequest marks an error, which may be nil, as a [RequestError].
func InRequest(err error) error {
	if err == nil {
		return nil
	}
	return RequestError{err}
}
