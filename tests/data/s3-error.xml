<Error><Code>SignatureDoesNotMatch</Code><Message>Check your key.</Message></Error>
