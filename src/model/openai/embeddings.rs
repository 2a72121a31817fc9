//! `POST /embeddings`.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{OpenAi, silence};
use crate::{
    model::{Embedded, Embedder, ErrorKind, ModelError, Usage},
    text::tokens,
};

#[derive(Deserialize)]
struct Response {
    data: Vec<Embedding>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Embedding {
    /// Some servers leave it out, and keep the order.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

#[async_trait]
impl Embedder for OpenAi {
    fn name(&self) -> &str {
        &self.endpoint.name
    }

    async fn embed(&self, texts: &[String]) -> Result<Embedded, ModelError> {
        let mut body = self.endpoint.extra.clone();
        body.extend([("model".into(), json!(self.endpoint.name)), ("input".into(), json!(texts))]);
        let embeddings = self.client()?.embeddings();
        let response = timeout(self.endpoint.total_timeout, embeddings.create_byot(body)).await;
        let Response { mut data, usage } =
            response.map_err(|_| silence())?.map_err(|error| self.explain(error))?;
        if data.len() != texts.len() || data.iter().any(|one| one.embedding.is_empty()) {
            return Err(ModelError::new(
                ErrorKind::BadAnswer,
                "the embeddings server did not give each text a vector",
            ));
        }
        data.sort_by_key(|one| one.index);
        let reported = usage["prompt_tokens"]
            .as_i64()
            .or(usage["total_tokens"].as_i64())
            .filter(|count| *count > 0);
        let prompt_tokens =
            reported.unwrap_or_else(|| texts.iter().map(|text| tokens::estimate(text)).sum());
        Ok(Embedded {
            vectors: data.into_iter().map(|one| one.embedding).collect(),
            usage: Usage { prompt_tokens, estimated: reported.is_none(), ..Usage::default() },
        })
    }
}
