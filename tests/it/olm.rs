//! The calls that OLM makes, in its order.
#![allow(deprecated, reason = "OLM still calls GetBundleForChannel")]

use futures_util::TryStreamExt;
use prost::Message;
use tonic::{Code, Request, Streaming};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    api::{experimental_registry_client::ExperimentalRegistryClient, *},
    support::{Desk, listing},
};

#[tokio::test]
async fn olm_0_10_installs_and_upgrades() {
    let desk = Desk::new();
    let server = desk.serve("c").await;
    let health = HealthClient::new(server.channel().await)
        .check(HealthCheckRequest {
            service: "Registry".into(),
        })
        .await;
    assert_eq!(health.unwrap().get_ref().status(), ServingStatus::Serving);

    let (mut client, pkg_name, channel_name) = (
        server.client().await,
        "lighthouse".to_owned(),
        "stable".to_owned(),
    );
    let head = client
        .get_bundle_for_channel(GetBundleInChannelRequest {
            pkg_name: pkg_name.clone(),
            channel_name: channel_name.clone(),
        })
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        (&*head.csv_name, &*head.replaces, head.skips.len()),
        ("lighthouse.v1.2.0", "", 0)
    );
    assert!(head.object.len() == 2 && head.object.contains(&head.csv_json));

    let request = GetBundleRequest {
        pkg_name: pkg_name.clone(),
        channel_name: channel_name.clone(),
        csv_name: "lighthouse.v1.0.0".into(),
    };
    let mut path = vec![
        client
            .get_bundle(request)
            .await
            .unwrap()
            .into_inner()
            .csv_name,
    ];
    let next = |older: &String| GetReplacementRequest {
        csv_name: older.clone(),
        pkg_name: pkg_name.clone(),
        channel_name: channel_name.clone(),
    };
    while let Ok(bundle) = client
        .get_bundle_that_replaces(next(path.last().unwrap()))
        .await
    {
        path.push(bundle.into_inner().csv_name);
    }
    assert_eq!(
        path,
        [
            "lighthouse.v1.0.0",
            "lighthouse.v1.1.0",
            "lighthouse.v1.2.0"
        ]
    );

    let api = GetDefaultProviderRequest {
        group: "harbour.example.com".into(),
        version: "v1".into(),
        kind: "Buoy".into(),
        plural: "buoys".into(),
    };
    assert_eq!(
        client
            .get_default_bundle_that_provides(api)
            .await
            .unwrap()
            .get_ref()
            .csv_name,
        "buoy.v0.2.0"
    );
}

#[tokio::test]
async fn todays_olm_asks_for_packages_while_the_listing_stands_unread_and_survives_an_outsized_bundle()
 {
    let desk = Desk::new();
    desk.inflate("1.0.0", 3 << 20);
    desk.inflate("1.1.0", 5 << 20);
    let server = desk.serve("c").await;
    let mut client = server.slow_client().await;
    let _unread = client.list_bundles(ListBundlesRequest {}).await.unwrap();
    let package = client
        .get_package(GetPackageRequest {
            name: "lighthouse".into(),
        })
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        (&*package.default_channel_name, package.channels.len()),
        ("stable", 2)
    );

    let listed = listing(&mut server.client().await).await;
    assert!(listed.len() == 13 && listed.iter().all(|bundle| bundle.encoded_len() <= 4 << 20));
    let find = |name: &str| {
        listed
            .iter()
            .find(|bundle| bundle.csv_name == name)
            .unwrap()
    };
    assert_eq!(
        (
            find("lighthouse.v1.1.0").object.len(),
            &*find("lighthouse.v1.1.0").replaces
        ),
        (0, "lighthouse.v1.0.0")
    );
    assert_eq!(find("lighthouse.v1.0.0").object.len(), 2);
    assert_eq!(
        find("tugboat.v1.1.0").dependencies[0].value,
        r#"{"packageName":"lighthouse","version":">=1.1.0"}"#
    );
    assert!(server.log().contains("too-large"));
}

async fn rows(stream: tonic::Response<Streaming<ChannelEntry>>) -> Vec<String> {
    let row = |entry: ChannelEntry| {
        format!(
            "{} {}<{}",
            entry.channel_name, entry.bundle_name, entry.replaces
        )
        .replace("lighthouse.v", "")
    };
    stream.into_inner().map_ok(row).try_collect().await.unwrap()
}

#[tokio::test]
async fn searches_give_a_row_for_each_edge_and_misses_suggest_names() {
    let desk = Desk::new();
    let server = desk.serve("c").await;
    let mut client = server.client().await;
    let skippers = client
        .get_channel_entries_that_replace(GetAllReplacementsRequest {
            csv_name: "lighthouse.v1.1.1".into(),
        })
        .await;
    assert_eq!(
        rows(skippers.unwrap()).await,
        ["fast 1.2.0<1.1.0", "stable 1.2.0<1.1.0"]
    );
    let (group, version, kind, plural) = (
        "harbour.example.com".to_owned(),
        "v1".to_owned(),
        "Lighthouse".to_owned(),
        String::new(),
    );
    let all = GetAllProvidersRequest {
        group: group.clone(),
        version: version.clone(),
        kind: kind.clone(),
        plural: plural.clone(),
    };
    assert_eq!(
        rows(client.get_channel_entries_that_provide(all).await.unwrap())
            .await
            .len(),
        11
    );
    let latest = client
        .get_latest_channel_entries_that_provide(GetLatestProvidersRequest {
            group,
            version,
            kind,
            plural,
        })
        .await;
    assert_eq!(
        rows(latest.unwrap()).await,
        [
            "fast 2.0.0<1.2.0",
            "stable 1.2.0<1.1.0",
            "stable 1.2.0<1.1.1"
        ]
    );

    let miss = client
        .get_package(GetPackageRequest {
            name: "lighthose".into(),
        })
        .await
        .unwrap_err();
    assert_eq!(
        (miss.code(), miss.message()),
        (
            Code::NotFound,
            r#"package "lighthose" not found; did you mean "lighthouse"?"#
        )
    );
}

#[tokio::test]
async fn custom_schemas_need_the_header_and_a_well_formed_key() {
    let desk = Desk::new();
    let server = desk.serve("c").await;
    let ask = async |schema: &str, acknowledged: &str| {
        let mut request = Request::new(ExperimentalListPackageCustomSchemasRequest {
            schema: schema.into(),
            package_name: "tugboat".into(),
        });
        request
            .metadata_mut()
            .insert("x-acknowledge-experimental", acknowledged.parse().unwrap());
        let stream = ExperimentalRegistryClient::new(server.channel().await)
            .experimental_list_package_custom_schemas(request)
            .await;
        let blobs: Vec<_> = stream
            .map_err(|status| status.code())?
            .into_inner()
            .try_collect()
            .await
            .unwrap();
        Ok(blobs
            .iter()
            .flat_map(|blob| blob.fields.keys().cloned())
            .collect::<Vec<_>>()
            .join(" "))
    };
    assert_eq!(
        ask("com.example.support", "true").await,
        Ok("hours package schema".into())
    );
    assert_eq!(ask("com.example.support", "false").await, Ok(String::new()));
    assert_eq!(ask("a/b", "true").await, Err(Code::InvalidArgument));
}
