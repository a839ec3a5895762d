//! Tests of producer.
